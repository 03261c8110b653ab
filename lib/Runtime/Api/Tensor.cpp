#include "Program/Pimpl.h"
#include "Runtime/TensorData.h"
#include "Support/Diagnostic.h"
#include "tirc/Runtime.h"

#include <algorithm>

namespace tirc {
namespace {

void checkSize(const TensorData& tensor, size_t bytes) {
  if (bytes != tensor.byteCount())
    fail("a {} tensor of shape {} has {} bytes, not {}", tensor.type.name(), shapeText(tensor.shape),
         tensor.byteCount(), bytes);
}

void checkPart(const TensorData& tensor, size_t offset, size_t bytes) {
  if (offset > tensor.byteCount() || bytes > tensor.byteCount() - offset)
    fail("{} bytes at offset {} are out of range for a {} tensor of shape {}, which has {} bytes", bytes, offset,
         tensor.type.name(), shapeText(tensor.shape), tensor.byteCount());
}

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

Tensor Tensor::asConstant() const {
  if (self_->constancy)
    return *this;
  self_->lastCall->wait();
  auto constant = std::make_shared<TensorData>(*self_);
  constant->isReadOnly = true;
  constant->constancy = std::make_shared<std::monostate>();
  return Pimpl::wrap<Tensor>(std::move(constant));
}

Tensor Tensor::slice(int64_t begin, int64_t end) const {
  std::vector<int64_t> extents = shape();
  if (extents.empty() || begin < 0 || begin > end || end > extents[0])
    fail("a tensor of shape {} has no rows from {} up to {}", shapeText(extents), begin, end);
  const size_t rowBytes = extents[0] != 0 ? byteCount() / static_cast<size_t>(extents[0]) : 0;
  extents[0] = end - begin;
  return Pimpl::wrap<Tensor>(self_->view(static_cast<size_t>(begin) * rowBytes, {type(), std::move(extents)}));
}

Tensor Tensor::reshape(std::vector<int64_t> shape) const {
  const std::string wanted = shapeText(shape);
  if (std::ranges::count(shape, -1) > 1)
    fail("only one extent of the shape {} may be -1", wanted);
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    const int64_t others = elementCount(shape);
    if (others == 0)
      fail("the -1 in the shape {} does not follow from the other extents", wanted);
    *rest = static_cast<int64_t>(self_->size()) / others;
  }
  const Shaped shaped(type(), std::move(shape));
  if (shaped.size() != self_->size())
    fail("a tensor of shape {} has {} elements, so it cannot take the shape {}", shapeText(self_->shape), self_->size(),
         wanted);
  return Pimpl::wrap<Tensor>(self_->view(0, shaped));
}

DataType Tensor::type() const { return self_->type; }

const std::vector<int64_t>& Tensor::shape() const { return self_->shape; }

size_t Tensor::byteCount() const { return self_->byteCount(); }

void Tensor::write(std::span<const std::byte> from) const {
  checkSize(*self_, from.size());
  writeAt(0, from);
}

void Tensor::writeAt(size_t offset, std::span<const std::byte> from) const {
  checkPart(*self_, offset, from.size());
  if (self_->isReadOnly)
    fail("a read-only tensor, such as one from a file, cannot be written");
  self_->lastCall->wait();
  self_->writeAt(offset, from);
}

void Tensor::read(std::span<std::byte> to) const {
  checkSize(*self_, to.size());
  readAt(0, to);
}

void Tensor::readAt(size_t offset, std::span<std::byte> to) const {
  checkPart(*self_, offset, to.size());
  self_->lastCall->wait();
  self_->readAt(offset, to);
}

std::span<const std::byte> Tensor::hostBytes() const {
  self_->lastCall->wait();
  return {self_->host.get(), self_->host ? byteCount() : 0};
}

std::string Tensor::text() const {
  HostTensor copy(type(), shape());
  read(copy.bytes);
  return copy.text();
}

} // namespace tirc
