// Exchanging tensors with other libraries, in both of DLPack's forms.

#include "Runtime/Api/DLPack.h"

#include "Program/Pimpl.h"
#include "Runtime/TensorData.h"
#include "Support/Diagnostic.h"
#include "tirc/Runtime.h"

#include <algorithm>

namespace tirc {
namespace {

using KindAndCode = std::pair<DataType::Kind, uint8_t>;

constexpr std::array<KindAndCode, 5> kCodes{{{DataType::Kind::Int, kDLInt},
                                             {DataType::Kind::UInt, kDLUInt},
                                             {DataType::Kind::Float, kDLFloat},
                                             {DataType::Kind::BFloat, kDLBfloat},
                                             {DataType::Kind::Bool, dlpack::kBoolCode}}};

DataType typeOf(DLDataType given) {
  const auto found = std::ranges::find(kCodes, given.code, &KindAndCode::second);
  const DataType type{found != kCodes.end() ? found->first : DataType::Kind::Void, given.bits, given.lanes};
  if (found == kCodes.end() || given.lanes != 1 || DataType::parse(type.name()) != type)
    fail("a DLPack tensor with type code {}, {} bits and {} lanes is not supported", given.code, given.bits,
         given.lanes);
  return type;
}

/// In elements. An empty axis counts as 1, as in PyTorch. The product may wrap only where there are no elements.
std::vector<int64_t> denseStrides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size());
  uint64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<int64_t>(stride);
    stride *= static_cast<uint64_t>(std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

Tensor viewOf(const DLTensor& given) {
  if (given.device.device_type != kDLCPU)
    fail("a DLPack tensor must be on the CPU");
  if (given.ndim < 0 || (given.ndim > 0 && given.shape == nullptr))
    fail("a DLPack tensor has no shape");
  std::byte* const data = given.data != nullptr ? static_cast<std::byte*>(given.data) + given.byte_offset : nullptr;
  Tensor made = Tensor::onHost(typeOf(given.dtype), {given.shape, given.shape + given.ndim}, data);
  if (given.strides == nullptr || made.byteCount() == 0)
    return made;
  const std::vector<int64_t> dense = denseStrides(made.shape());
  for (size_t axis = 0; axis < dense.size(); ++axis)
    if (given.shape[axis] != 1 && given.strides[axis] != dense[axis])
      fail("a DLPack tensor must be dense and row-major, but axis {} has stride {} instead of {}", axis,
           given.strides[axis], dense[axis]);
  return made;
}

struct CallDeleter {
  template <typename Managed> void operator()(Managed* managed) const {
    if (managed->deleter != nullptr)
      managed->deleter(managed);
  }
};

template <typename Managed> Tensor importTensor(Managed& managed, bool isReadOnly) {
  struct Owner {
    std::unique_ptr<Managed, CallDeleter> tensor;
    HostHandle bytes;
  };
  Tensor made = viewOf(managed.dl_tensor);
  TensorData& data = *Pimpl::of(made);
  // Allocated first, so that running out of memory leaves the tensor with the caller.
  const auto owner = std::make_shared<Owner>(Owner{nullptr, data.host});
  owner->tensor.reset(&managed);
  data.host = HostHandle(owner, owner->bytes.get());
  data.isReadOnly = isReadOnly;
  return made;
}

template <typename Managed> Managed* exportTensor(std::shared_ptr<TensorData> data, bool copies) {
  struct Export {
    std::shared_ptr<TensorData> data;
    std::vector<int64_t> strides;
    Managed managed{};
  };
  data->lastCall->wait();
  if (copies) {
    std::shared_ptr<TensorData> copy = TensorData::onHost(*data);
    data->read(copy->host.get());
    data = std::move(copy);
  }
  auto exported = std::make_unique<Export>(Export{data, denseStrides(data->shape)});
  DLTensor& described = exported->managed.dl_tensor;
  described.data = data->host.get();
  described.device = {kDLCPU, 0};
  described.ndim = static_cast<int>(data->shape.size());
  described.dtype = {std::ranges::find(kCodes, data->type.kind, &KindAndCode::first)->second, data->type.bits, 1};
  described.shape = data->shape.data();
  described.strides = exported->strides.data();
  exported->managed.manager_ctx = exported.get();
  exported->managed.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->manager_ctx); };
  return &exported.release()->managed;
}

} // namespace

Tensor Tensor::fromDLPack(DLManagedTensor* tensor) {
  if (tensor == nullptr)
    fail("there is no DLPack tensor");
  return importTensor(*tensor, false);
}

Tensor Tensor::fromDLPackVersioned(DLManagedTensorVersioned* tensor) {
  if (tensor == nullptr)
    fail("there is no DLPack tensor");
  // Another major version may lay out the rest in another way.
  if (tensor->version.major != dlpack::kMajorVersion)
    fail("a DLPack tensor has version {}.{}, and tirc reads version {}", tensor->version.major, tensor->version.minor,
         dlpack::kMajorVersion);
  return importTensor(*tensor, (tensor->flags & dlpack::kReadOnlyFlag) != 0);
}

DLManagedTensor* Tensor::toDLPack() const {
  // This form cannot say that its data is read-only.
  return exportTensor<DLManagedTensor>(self_, self_->device || self_->isReadOnly);
}

DLManagedTensorVersioned* Tensor::toDLPackVersioned() const {
  const bool copies = self_->device != nullptr;
  auto* managed = exportTensor<DLManagedTensorVersioned>(self_, copies);
  managed->version = {dlpack::kMajorVersion, 0};
  managed->flags = (copies ? dlpack::kCopiedFlag : 0) | (self_->isReadOnly ? dlpack::kReadOnlyFlag : 0);
  return managed;
}

} // namespace tirc
