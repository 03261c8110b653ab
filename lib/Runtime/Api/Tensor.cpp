#include "Program/Pimpl.h"
#include "Runtime/TensorData.h"
#include "Support/Diagnostic.h"
#include "tirc/Runtime.h"

#include <dlpack/dlpack.h>

#include <algorithm>

namespace tirc {
namespace {

using KindAndCode = std::pair<DataType::Kind, uint8_t>;

/// kDLBool, which DLPack 0.6 lacks, is 6.
constexpr std::array<KindAndCode, 5> kCodes{{{DataType::Kind::Int, kDLInt},
                                             {DataType::Kind::UInt, kDLUInt},
                                             {DataType::Kind::Float, kDLFloat},
                                             {DataType::Kind::BFloat, kDLBfloat},
                                             {DataType::Kind::Bool, 6}}};

DataType typeOf(DLDataType given) {
  const auto* found = std::ranges::find(kCodes, given.code, &KindAndCode::second);
  const DataType type{found != kCodes.end() ? found->first : DataType::Kind::Void, given.bits, given.lanes};
  if (found == kCodes.end() || given.lanes != 1 || DataType::parse(type.name()) != type)
    fail("a DLPack tensor with type code {}, {} bits and {} lanes is not supported", given.code, given.bits,
         given.lanes);
  return type;
}

void checkSize(const TensorData& tensor, size_t bytes) {
  if (bytes != tensor.byteCount())
    fail("a {} tensor of shape {} has {} bytes, not {}", tensor.type.name(), shapeText(tensor.shape),
         tensor.byteCount(), bytes);
}

struct Export {
  DLManagedTensor managed{};
  std::shared_ptr<TensorData> data;
};

} // namespace

Tensor Tensor::onHost(DataType type, std::vector<int64_t> shape, void* data) {
  const Shaped shaped(type, std::move(shape));
  if (shaped.size() == 0)
    return Pimpl::wrap<Tensor>(TensorData::onHost(shaped));
  if (data == nullptr)
    fail("a tensor of shape {} has no data", shapeText(shaped.shape));
  return Pimpl::wrap<Tensor>(
      std::make_shared<TensorData>(TensorData{shaped, HostHandle(HostHandle(), static_cast<std::byte*>(data))}));
}

Tensor Tensor::fromDLPack(DLManagedTensor* tensor) {
  if (tensor == nullptr || tensor->dl_tensor.device.device_type != kDLCPU || tensor->dl_tensor.ndim < 0)
    fail("a DLPack tensor must be on the CPU");
  const DLTensor& given = tensor->dl_tensor;
  Tensor made = onHost(typeOf(given.dtype), {given.shape, given.shape + given.ndim},
                       given.data != nullptr ? static_cast<std::byte*>(given.data) + given.byte_offset : nullptr);
  int64_t dense = 1;
  for (int axis = given.ndim; axis-- > 0 && given.strides != nullptr && made.byteCount() != 0;
       dense *= given.shape[axis])
    if (given.shape[axis] != 1 && given.strides[axis] != dense)
      fail("a DLPack tensor must be dense and row-major, but axis {} has stride {} instead of {}", axis,
           given.strides[axis], dense);
  // Allocated first, so that running out of memory leaves the tensor with the caller.
  struct Owner {
    std::unique_ptr<DLManagedTensor, decltype([](DLManagedTensor* owned) {
                      owned->deleter != nullptr ? owned->deleter(owned) : void();
                    })>
        tensor;
    HostHandle bytes;
  };
  const auto owner = std::make_shared<Owner>(Owner{nullptr, made.self_->host});
  owner->tensor.reset(tensor);
  made.self_->host = HostHandle(owner, owner->bytes.get());
  return made;
}

DLManagedTensor* Tensor::toDLPack() const {
  auto exported = std::make_unique<Export>(Export{.data = self_});
  if (self_->device) {
    exported->data = TensorData::onHost(*self_);
    self_->read(exported->data->host.get());
  }
  TensorData& data = *exported->data;
  DLTensor& described = exported->managed.dl_tensor;
  described.data = data.host.get();
  described.device = {kDLCPU, 0};
  described.ndim = static_cast<int>(data.shape.size());
  described.dtype = {std::ranges::find(kCodes, data.type.kind, &KindAndCode::first)->second, data.type.bits, 1};
  described.shape = data.shape.data();
  exported->managed.manager_ctx = exported.get();
  exported->managed.deleter = [](DLManagedTensor* managed) { delete static_cast<Export*>(managed->manager_ctx); };
  return &exported.release()->managed;
}

DataType Tensor::type() const { return self_->type; }

const std::vector<int64_t>& Tensor::shape() const { return self_->shape; }

size_t Tensor::byteCount() const { return self_->byteCount(); }

void Tensor::write(std::span<const std::byte> from) const {
  checkSize(*self_, from.size());
  self_->write(from.data());
}

void Tensor::read(std::span<std::byte> to) const {
  checkSize(*self_, to.size());
  self_->read(to.data());
}

} // namespace tirc
