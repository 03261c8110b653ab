// Reads safetensors files: the length of a header, the header, which is JSON, and then the tensors' bytes. A large
// model is split into shards, with an index in JSON that gives the shard of each tensor.

#include "Support/Json.h"
#include "Support/Limits.h"
#include "Support/Paths.h"
#include "Support/Unicode.h"
#include "TensorIO/StoredTensor.h"

#include <algorithm>
#include <filesystem>
#include <set>

namespace tirc {
namespace {

using nlohmann::json;

constexpr size_t kLengthBytes = 8;
/// The format's own limit.
constexpr size_t kLongestHeader = 100'000'000;
/// A header is three levels deep. An index's metadata may be deeper.
constexpr int kDeepestJson = 32;

constexpr std::array<std::pair<std::string_view, DataType>, 13> kSafetensorTypes{{{"BOOL", kBool},
                                                                                  {"I8", kInt8},
                                                                                  {"I16", kInt16},
                                                                                  {"I32", kInt32},
                                                                                  {"I64", kInt64},
                                                                                  {"U8", kUInt8},
                                                                                  {"U16", kUInt16},
                                                                                  {"U32", kUInt32},
                                                                                  {"U64", kUInt64},
                                                                                  {"F16", kFloat16},
                                                                                  {"BF16", kBFloat16},
                                                                                  {"F32", kFloat32},
                                                                                  {"F64", kFloat64}}};

/// JSON lets a key be repeated, and the parser would keep the last. This pass sees every key, and keeps nothing.
void refuseRepeatedKeys(std::string_view text, std::string_view what) {
  std::vector<std::set<std::string>> keysByDepth(kDeepestJson + 1);
  const auto visit = [&](int depth, json::parse_event_t event, const json& parsed) {
    if (depth >= kDeepestJson)
      fail("the {} is nested more than {} deep", what, kDeepestJson);
    if (event == json::parse_event_t::object_start)
      keysByDepth[depth + 1].clear();
    if (event == json::parse_event_t::key && !keysByDepth[depth].insert(parsed.get<std::string>()).second)
      fail("the name '{}' appears twice in the {}", parsed.get<std::string>(), what);
    return false;
  };
  // parseJson reports syntax errors, with their places.
  [[maybe_unused]] const json nothing = json::parse(text, visit, false);
}

json parseStrictly(std::string_view bytes, std::string_view what) {
  if (bytes.size() > kLongestHeader)
    fail("the {} exceeds the limit of {} bytes", what, kLongestHeader);
  const std::string text = toUtf8(bytes);
  refuseRepeatedKeys(text, what);
  return parseJson(text, what);
}

/// One tensor's part of the header.
struct HeaderEntry {
  HeaderEntry(std::string tensorName, const json& fields) : name(std::move(tensorName)) {
    if (!fields.contains("dtype") || !fields["dtype"].is_string())
      fail("the safetensors header is damaged: '{}' has no dtype", name);
    dtype = fields["dtype"].get<std::string>();
    shape = countsIn(fields, "shape");
    const std::vector<int64_t> offsets = countsIn(fields, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1])
      fail("the safetensors header is damaged: the data_offsets of '{}' are not a start and an end", name);
    start = static_cast<uint64_t>(offsets[0]);
    end = static_cast<uint64_t>(offsets[1]);
  }

  [[nodiscard]] std::vector<int64_t> countsIn(const json& fields, const char* key) const {
    const auto isCount = [](const json& value) { return value.is_number_unsigned() && value.get<int64_t>() >= 0; };
    const auto list = fields.find(key);
    if (list == fields.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), isCount))
      fail("the safetensors header is damaged: the {} of '{}' must be a list of whole numbers", key, name);
    return list->get<std::vector<int64_t>>();
  }

  [[nodiscard]] Shaped shaped() const {
    const auto type = std::ranges::find(kSafetensorTypes, dtype, &std::pair<std::string_view, DataType>::first);
    if (type == kSafetensorTypes.end())
      fail("the dtype \"{}\" of '{}' is not supported", dtype, name);
    if (shape.size() > kMaxRank)
      fail("'{}' has more than {} dimensions", name, kMaxRank);
    std::optional<Shaped> checked;
    try {
      checked.emplace(type->second, shape);
    } catch (const Error& error) {
      fail("in the tensor '{}': {}", name, error.what());
    }
    if (checked->byteCount() != end - start)
      fail("the data of '{}' does not fit its shape: {} {} needs {} bytes, not {}", name, checked->type.name(),
           shapeText(shape), checked->byteCount(), end - start);
    return *checked;
  }

  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
  uint64_t start = 0;
  uint64_t end = 0;
};

void checkOffsets(std::vector<HeaderEntry>& entries, uint64_t dataSize) {
  std::ranges::stable_sort(entries, {}, &HeaderEntry::start);
  const HeaderEntry* previous = nullptr;
  for (const HeaderEntry& entry : entries) {
    if (entry.end > dataSize)
      fail("the file is cut short or damaged: '{}' ends at byte {} of its data, which has {}", entry.name, entry.end,
           dataSize);
    if (entry.start == entry.end)
      continue;
    if (previous != nullptr && entry.start < previous->end)
      fail("the safetensors header is damaged: the data of '{}' and '{}' overlap", previous->name, entry.name);
    previous = &entry;
  }
}

/// An index that was downloaded must not lead to files elsewhere. A link in the folder is its owner's own choice, and
/// is how Hugging Face's cache holds every shard.
std::string shardPath(const std::string& folder, const std::string& shard) {
  const std::filesystem::path relative = pathOf(shard);
  if (relative.has_root_path() || std::find(relative.begin(), relative.end(), "..") != relative.end() ||
      shard.find('\0') != std::string::npos)
    fail("the shard '{}' is not in the folder of the index", shard);
  const std::filesystem::path path = pathOf(folder.empty() ? "." : folder) / relative;
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    fail("the shard '{}' is missing: there is no file '{}'", shard, pathText(path));
  return pathText(path);
}

} // namespace

bool looksLikeSafetensors(std::string_view file) { return file.size() > kLengthBytes && file[kLengthBytes] == '{'; }

TensorsByName listSafetensors(const FileBytes& file) {
  if (!looksLikeSafetensors(file.bytes))
    fail("this is not a safetensors file");
  uint64_t headerSize = 0;
  std::memcpy(&headerSize, file.bytes.data(), kLengthBytes);
  if (headerSize > file.bytes.size() - kLengthBytes)
    fail("the file is cut short or damaged: it has {} bytes, and a header of {}", file.bytes.size(), headerSize);
  const json header = parseStrictly(file.bytes.substr(kLengthBytes, headerSize), "safetensors header");
  const size_t dataOffset = kLengthBytes + headerSize;

  std::vector<HeaderEntry> entries;
  for (const auto& item : header.items())
    if (item.key() != "__metadata__")
      entries.emplace_back(item.key(), item.value());
  checkOffsets(entries, file.bytes.size() - dataOffset);

  TensorsByName tensors;
  for (const HeaderEntry& entry : entries)
    tensors[entry.name] = {
        [entry] { return entry.shaped(); },
        [entry, file, dataOffset] { return file.tensorAt(dataOffset + entry.start, entry.shaped()); }};
  return tensors;
}

TensorsByName listShards(std::string_view index, const std::string& folder) {
  const json parsed = parseStrictly(index, "index of shards");
  const auto shardOfEach = parsed.find("weight_map");
  if (shardOfEach == parsed.end() || !shardOfEach->is_object())
    fail("this is not an index of shards: it has no \"weight_map\"");
  struct Shard {
    std::string path;
    TensorsByName tensors;
  };
  std::map<std::string, Shard> shards;
  TensorsByName tensors;
  for (const auto& item : shardOfEach->items()) {
    const std::string& name = item.key();
    if (!item.value().is_string())
      fail("the shard of '{}' must be the name of a file", name);
    const auto shardName = item.value().get<std::string>();
    const auto [found, isNew] = shards.try_emplace(shardName);
    Shard& shard = found->second;
    if (isNew) {
      shard.path = shardPath(folder, shardName);
      shard.tensors = inTensorFile(shard.path, [&] { return listSafetensors(FileBytes::open(shard.path)); });
    }
    auto tensor = shard.tensors.extract(name);
    if (!tensor)
      fail("the index puts '{}' in the shard '{}', which has no such tensor", name, shardName);
    tensor.mapped().shard = shard.path;
    tensors.insert(std::move(tensor));
  }
  return tensors;
}

} // namespace tirc
