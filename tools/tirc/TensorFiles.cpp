#include "TensorFiles.h"

#include "Support/Diagnostic.h"
#include "Support/Limits.h"
#include "Support/Npy.h"

#include <nlohmann/json.hpp>
#define ZLIB_CONST
#include <algorithm>
#include <map>
#include <utility>
#include <zlib.h>

namespace tirc::cli {
namespace {

using Visitor = std::function<void(const std::string&, const std::function<HostTensor()>&)>;

std::string_view part(std::string_view file, uint64_t start, uint64_t size) {
  if (start > file.size() || size > file.size() - start)
    fail("the file is cut short or damaged");
  return file.substr(start, size);
}

uint64_t numberAt(std::string_view file, uint64_t start, size_t size) {
  uint64_t value = 0;
  std::memcpy(&value, part(file, start, size).data(), size);
  return value;
}

std::string inflated(std::string_view packed, uint64_t size) {
  constexpr uint64_t kBestRatio = 1032;
  if (size > UINT32_MAX || packed.size() > UINT32_MAX || size > packed.size() * kBestRatio)
    fail("a compressed array is damaged, or exceeds the limit of 4 GiB");
  std::string bytes(size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_out = static_cast<uInt>(size)};
  const bool isWhole = inflateInit2(&stream, -MAX_WBITS) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  if (!isWhole)
    fail("a compressed array is damaged");
  return bytes;
}

/// Reads a zip archive's central directory, in its 32-bit or 64-bit form.
void readNpz(std::string_view file, const Visitor& visit) {
  const size_t end = file.rfind("PK\x05\x06");
  uint64_t at = numberAt(part(file, end, 22), 16, 4);
  if (at == UINT32_MAX)
    at = numberAt(file, numberAt(file, end - 12, 8) + 48, 8);
  while (part(file, at, 4) == "PK\x01\x02") {
    const std::string_view record = part(file, at, 46);
    std::string_view name = part(file, at + record.size(), numberAt(record, 28, 2));
    const std::string_view extra = part(file, at + record.size() + name.size(), numberAt(record, 30, 2));
    at += record.size() + name.size() + extra.size() + numberAt(record, 32, 2);
    std::array fields{numberAt(record, 24, 4), numberAt(record, 20, 4), numberAt(record, 42, 4)};
    for (uint64_t next = 4; uint64_t& field : fields)
      if (field == UINT32_MAX)
        field = numberAt(extra, std::exchange(next, next + 8), 8);
    name.remove_suffix(name.ends_with(".npy") ? 4 : 0);
    visit(std::string(name), [&] {
      const auto [size, packedSize, start] = fields;
      const std::string_view header = part(file, start, 30);
      const std::string_view packed =
          part(file, start + header.size() + numberAt(header, 26, 2) + numberAt(header, 28, 2), packedSize);
      const bool isStored = numberAt(record, 10, 2) == 0;
      const std::string unpacked = isStored ? "" : inflated(packed, size);
      const std::string_view bytes = isStored ? packed : unpacked;
      if (crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) != numberAt(record, 16, 4))
        fail("the array '{}' is damaged: its checksum does not match", name);
      return decodeNpy(bytes);
    });
  }
}

HostTensor safetensor(const std::string& name, const nlohmann::json& entry, std::string_view data) {
  const std::map<std::string, DataType> types{
      {"BOOL", kBool},     {"I8", kInt8},     {"I16", kInt16},  {"I32", kInt32},  {"I64", kInt64},
      {"U8", kUInt8},      {"U16", kUInt16},  {"U32", kUInt32}, {"U64", kUInt64}, {"F16", kFloat16},
      {"BF16", kBFloat16}, {"F32", kFloat32}, {"F64", kFloat64}};
  const auto type = types.find(entry.at("dtype").get<std::string>());
  if (type == types.end())
    fail("the dtype {} of '{}' is not supported", entry.at("dtype").dump(), name);
  const auto [start, end] = entry.at("data_offsets").get<std::array<uint64_t, 2>>();
  const std::string_view bytes = part(data, start, end - start);
  const Shaped shaped(type->second, entry.at("shape").get<std::vector<int64_t>>());
  if (shaped.byteCount() != bytes.size())
    fail("the data of '{}' does not fit its shape", name);
  HostTensor tensor(shaped.type, shaped.shape);
  std::ranges::copy(std::as_bytes(std::span(bytes)), tensor.bytes.begin());
  return tensor;
}

void readSafetensors(std::string_view file, const Visitor& visit) {
  const std::string_view header = part(file, 8, numberAt(file, 0, 8));
  try {
    const auto entries = nlohmann::json::parse(header).get<nlohmann::json::object_t>();
    for (const auto& entry : entries)
      if (entry.first != "__metadata__")
        visit(entry.first, [&] { return safetensor(entry.first, entry.second, file.substr(8 + header.size())); });
  } catch (const nlohmann::json::exception& error) {
    fail("the safetensors header is damaged: {}", error.what());
  }
}

} // namespace

void forEachNamedTensor(std::string_view file, const Visitor& visit) {
  if (file.starts_with("PK\x03\x04") || file.starts_with("PK\x05\x06"))
    readNpz(file, visit);
  else if (file.size() > 8 && file[8] == '{')
    readSafetensors(file, visit);
  else
    fail("this is neither a .npz nor a safetensors file");
}

} // namespace tirc::cli
