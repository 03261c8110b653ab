// The public functions that read and write tensors in files.

#include "tirc/TensorIO.h"

#include "Program/Pimpl.h"
#include "Support/Paths.h"
#include "TensorIO/ConvertFloats.h"
#include "TensorIO/Npy.h"
#include "TensorIO/StoredTensor.h"

namespace tirc {
namespace {

bool looksLikeNpz(std::string_view file) { return file.starts_with("PK\x03\x04") || file.starts_with("PK\x05\x06"); }

TensorsByName listByContents(const FileBytes& file) {
  if (looksLikeNpz(file.bytes))
    return listNpz(file);
  if (looksLikeSafetensors(file.bytes))
    return listSafetensors(file);
  const bool isLfsPointer = file.bytes.starts_with("version https://git-lfs");
  fail("this is neither a .npz nor a safetensors file{}",
       isLfsPointer ? ": it is a Git LFS pointer; fetch the file with 'git lfs pull'" : "");
}

TensorFile tensorFileOf(std::string path, TensorsByName tensors) {
  auto stored = std::make_shared<StoredTensors>(StoredTensors{std::move(path), std::move(tensors)});
  for (const auto& [name, tensor] : stored->tensors)
    stored->names.push_back(name);
  return Pimpl::wrap<TensorFile>(std::move(stored));
}

/// Gives `work` the tensor of that name, and its errors the file that holds the tensor.
template <typename F> auto withTensor(const StoredTensors& file, std::string_view name, const F& work) {
  const auto found = file.tensors.find(name);
  const bool isInShard = found != file.tensors.end() && !found->second.shard.empty();
  return inTensorFile(isInShard ? found->second.shard : file.path, [&] {
    if (found == file.tensors.end())
      fail("there is no tensor named '{}'{}", name,
           suggestion(name, std::vector<std::string_view>(file.names.begin(), file.names.end())));
    return work(found->second);
  });
}

/// Copies are read-only too, so that what a caller may do does not depend on how a file was laid out.
Tensor readOnlyAs(std::shared_ptr<TensorData> tensor, std::optional<DataType> type, std::string_view what) {
  if (type)
    tensor = convertFloats(std::move(tensor), *type, what);
  tensor->isReadOnly = true;
  return Pimpl::wrap<Tensor>(std::move(tensor));
}

} // namespace

Tensor readNpy(const std::string& path, std::optional<DataType> as) {
  const FileBytes file = FileBytes::open(path);
  return inTensorFile(path, [&] { return readOnlyAs(npyTensor(file), as, "the array"); });
}

std::string encodeNpy(const Tensor& tensor) {
  std::string file = npyHeaderFor(*Pimpl::of(tensor));
  const size_t dataOffset = file.size();
  file.resize(dataOffset + tensor.byteCount());
  tensor.read(std::as_writable_bytes(std::span(file)).subspan(dataOffset));
  return file;
}

TensorFile TensorFile::open(const std::string& path) {
  const FileBytes file = FileBytes::open(path);
  const auto list = [&] {
    if (path.ends_with(".json"))
      return listShards(file.bytes, pathText(pathOf(path).parent_path()));
    return listByContents(file);
  };
  return tensorFileOf(path, inTensorFile(path, list));
}

TensorFile TensorFile::inMemory(std::span<const std::byte> file) {
  return tensorFileOf("", listByContents({{reinterpret_cast<const char*>(file.data()), file.size()}}));
}

const std::vector<std::string>& TensorFile::names() const { return self_->names; }

TensorInfo TensorFile::info(std::string_view name) const {
  Shaped shaped = withTensor(*self_, name, [](const StoredTensor& tensor) { return tensor.describe(); });
  return {shaped.type, std::move(shaped.shape)};
}

Tensor TensorFile::read(std::string_view name, std::optional<DataType> as) const {
  return withTensor(*self_, name, [&](const StoredTensor& tensor) {
    return readOnlyAs(tensor.read(), as, fmt::format("'{}'", name));
  });
}

} // namespace tirc
