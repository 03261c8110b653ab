#include "Support/Npy.h"

#include "Support/Diagnostic.h"
#include "Support/Limits.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace tirc {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct TypeCode {
  std::string_view code;
  DataType type;
};

constexpr std::array<TypeCode, 13> kTypeCodes{{{"b1", kBool},
                                               {"i1", kInt8},
                                               {"i2", kInt16},
                                               {"i4", kInt32},
                                               {"i8", kInt64},
                                               {"u1", kUInt8},
                                               {"u2", kUInt16},
                                               {"u4", kUInt32},
                                               {"u8", kUInt64},
                                               {"f2", kFloat16},
                                               {"f4", kFloat32},
                                               {"f8", kFloat64},
                                               {"V2", kBFloat16}}};

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.size(), text.find_first_not_of(characters)));
}

/// The header from the value of `key` on.
std::string_view valueOf(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos)
    fail("the .npy header has no '{}'", key);
  return skip(skip(header.substr(at + key.size()), "'\""), ": \t");
}

std::vector<int64_t> readShape(std::string_view text) {
  if (!text.starts_with('('))
    fail("the shape in the .npy header is not a tuple");
  std::vector<int64_t> shape;
  for (text = skip(text.substr(1), " "); !text.starts_with(')');) {
    int64_t extent = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (status != std::errc() || shape.size() == kMaxRank)
      fail("the shape in the .npy header is damaged, or has more than {} dimensions", kMaxRank);
    shape.push_back(extent);
    text = skip(text.substr(static_cast<size_t>(end - text.data())), "L, "); // Python 2 wrote 3L.
  }
  return shape;
}

void copyFromColumnMajor(HostTensor& tensor, std::string_view data) {
  const auto width = static_cast<size_t>(tensor.type.bytes());
  for (size_t from = 0; from < tensor.size(); ++from) {
    size_t rest = from;
    size_t to = 0;
    for (const int64_t dimension : tensor.shape) {
      const auto extent = static_cast<size_t>(dimension);
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&tensor.bytes[to * width], &data[from * width], width);
  }
}

} // namespace

HostTensor decodeNpy(std::string_view file) {
  if (!file.starts_with(kMagic))
    fail("not a .npy file{}", file.starts_with("PK") ? ": it is a zip archive such as .npz; save one array" : "");
  if (file.size() < 12)
    fail("the .npy file is cut short in its header");
  if (file[6] < 1 || file[6] > 3)
    fail("the .npy format version {} is not supported", static_cast<int>(file[6]));
  const size_t headerStart = file[6] == 1 ? 10 : 12;
  uint32_t headerSize = 0;
  std::memcpy(&headerSize, &file[8], headerStart - 8);
  if (headerSize > file.size() - headerStart)
    fail("the .npy file is cut short in its header");
  const std::string_view header = file.substr(headerStart, headerSize);
  const std::string_view data = file.substr(headerStart + headerSize);

  std::string_view code = skip(valueOf(header, "descr"), "'\"");
  code = code.substr(0, code.find_first_of("'\""));
  const auto known = std::ranges::find(kTypeCodes, skip(code, "<>|="), &TypeCode::code);
  if (known == kTypeCodes.end())
    fail("the .npy element type '{}' is not supported; use bool, integers or floats", code.substr(0, 16));
  const std::string_view order = valueOf(header, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False"))
    fail("fortran_order in the .npy header is neither True nor False");
  std::vector<int64_t> shape = readShape(valueOf(header, "shape"));
  const int width = known->type.bytes();
  if (const auto size = static_cast<size_t>(elementCount(shape) * width); size != data.size())
    fail("the .npy file holds {} bytes of data, but {} {} needs {}", data.size(), known->type.name(), shapeText(shape),
         size);

  HostTensor tensor(known->type, std::move(shape));
  if (order.starts_with("True"))
    copyFromColumnMajor(tensor, data);
  else if (!data.empty())
    std::memcpy(tensor.bytes.data(), data.data(), data.size());
  if (code.starts_with('>'))
    for (auto element = tensor.bytes.begin(); element != tensor.bytes.end(); element += width)
      std::reverse(element, element + width);
  return tensor;
}

std::string encodeNpy(const HostTensor& tensor) {
  constexpr size_t kAlignment = 64;
  const auto known = std::ranges::find(kTypeCodes, tensor.type, &TypeCode::type);
  if (known == kTypeCodes.end())
    fail("{} has no .npy form", tensor.type.name());
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   tensor.type.bits == 8 ? '|' : '<', known->code, shapeText(tensor.shape));
  header.append(kAlignment - 1 - (10 + header.size()) % kAlignment, ' ') += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xFFU), static_cast<char>(header.size() >> 8U)};
  file += header;
  file.append(reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size());
  return file;
}

} // namespace tirc
