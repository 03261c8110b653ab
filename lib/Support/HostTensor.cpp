#include "Support/HostTensor.h"

#include "Support/Diagnostic.h"
#include "Support/Integers.h"
#include "Support/Limits.h"

#include <bit>

namespace tirc {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors and SPIR-V words are kept in the host's byte order");

void appendAxis(std::string& out, const HostTensor& tensor, size_t axis, size_t offset) {
  constexpr size_t kLongArray = 1000;
  constexpr size_t kEdgeItems = 3;
  constexpr size_t kLineWidth = 75;
  if (axis == tensor.shape.size()) {
    out += tensor.get(offset).text();
    return;
  }
  const auto extent = static_cast<size_t>(tensor.shape[axis]);
  const bool isShortened = tensor.size() > kLongArray && extent > 2 * kEdgeItems;
  const size_t innerAxes = tensor.shape.size() - axis - 1;
  out += '[';
  for (size_t i = 0; i < extent; ++i) {
    if (i > 0) {
      const bool isLineFull = out.size() - (out.rfind('\n') + 1) > kLineWidth;
      const size_t breaks = innerAxes == 0 && isLineFull ? 1 : innerAxes;
      out.append(breaks, '\n').append(breaks == 0 ? 1 : axis + 1, ' ');
    }
    if (isShortened && i == kEdgeItems) {
      out += "...";
      i = extent - kEdgeItems - 1;
    } else {
      appendAxis(out, tensor, axis + 1, offset * extent + i);
    }
  }
  out += ']';
}

} // namespace

HostTensor::HostTensor(DataType elementType, std::vector<int64_t> dimensions)
    : Shaped(elementType, std::move(dimensions)), bytes(byteCount()) {}

Shaped::Shaped(DataType elementType, std::vector<int64_t> dimensions)
    : type(elementType), shape(std::move(dimensions)), size_(static_cast<size_t>(elementCount(shape))) {
  if (!type.isNumeric() || type.isVector())
    fail("a tensor of {} is not supported", type.name());
}

Scalar HostTensor::get(size_t index) const { return loadScalar(type, &bytes[index * (type.bits / 8U)]); }

void HostTensor::set(size_t index, Scalar value) { storeScalar(value, &bytes[index * (type.bits / 8U)]); }

std::string HostTensor::text() const {
  if (bytes.empty())
    return "[]";
  std::string out;
  appendAxis(out, *this, 0, 0);
  return out;
}

int64_t elementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0)
      fail("the shape {} has a negative dimension", shapeText(shape));
    if (extent > kMaxElements)
      fail("the shape {} exceeds the limit of {} for a dimension", shapeText(shape), kMaxElements);
    count = saturatingMul(count, extent);
  }
  if (count > kMaxElements)
    fail("the shape {} exceeds the limit of {} elements", shapeText(shape), kMaxElements);
  return count;
}

std::string shapeText(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t extent : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

} // namespace tirc
