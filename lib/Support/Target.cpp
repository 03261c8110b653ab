#include "tirc/Target.h"

#include "Support/Diagnostic.h"
#include "Support/Hardware.h"
#include "Support/Integers.h"
#include "Support/Json.h"
#include "Support/Paths.h"
#include "Support/Subgroups.h"
#include "Support/System.h"
#include "Support/TargetPresets.h"

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>

namespace tirc {
namespace {

/// Version 2 adds the range of subgroup sizes, the float controls, the family, its cores and its registers.
constexpr int kFormatVersion = 2;
constexpr std::array<std::string_view, 7> kFamilyNames{"unknown", "nvidia", "amd", "intel", "apple", "adreno", "mali"};
constexpr std::array<std::string_view, kFeatureCount> kFeatureNames{"int8",
                                                                    "int16",
                                                                    "int64",
                                                                    "float16",
                                                                    "float64",
                                                                    "storage8",
                                                                    "storage16",
                                                                    "int64_atomics",
                                                                    "float_atomics",
                                                                    "subgroup_arithmetic",
                                                                    "subgroup_shuffle",
                                                                    "integer_dot",
                                                                    "memory_model",
                                                                    "cooperative_matrix",
                                                                    "subgroup_ballot"};

struct LimitField {
  std::string_view name;
  int64_t Target::* member;
  int64_t least;
};

constexpr std::array<LimitField, 17> kLimits{{{"subgroup_size", &Target::subgroupSize, 0},
                                              {"min_subgroup_size", &Target::minSubgroupSize, 0},
                                              {"max_subgroup_size", &Target::maxSubgroupSize, 0},
                                              {"max_subgroups", &Target::maxSubgroups, 1},
                                              {"max_threads", &Target::maxThreads, 1},
                                              {"max_threads_x", &Target::maxThreadsX, 1},
                                              {"max_threads_y", &Target::maxThreadsY, 1},
                                              {"max_threads_z", &Target::maxThreadsZ, 1},
                                              {"max_groups_x", &Target::maxGroupsX, 1},
                                              {"max_groups_y", &Target::maxGroupsY, 1},
                                              {"max_groups_z", &Target::maxGroupsZ, 1},
                                              {"max_shared_bytes", &Target::maxSharedBytes, 0},
                                              {"max_push_constant_bytes", &Target::maxPushConstantBytes, 0},
                                              {"max_buffers", &Target::maxBuffers, 2},
                                              {"max_buffer_bytes", &Target::maxBufferBytes, 1},
                                              {"cores", &Target::cores, 0},
                                              {"registers", &Target::registers, 0}}};

struct WidthsField {
  std::string_view name;
  unsigned FloatControls::* member;
};

constexpr std::array<WidthsField, 3> kFloatControlFields{
    {{"preserves_specials", &FloatControls::preservesSpecials},
     {"rounds_to_even", &FloatControls::roundsToEven},
     {"preserves_subnormals", &FloatControls::preservesSubnormals}}};
constexpr std::array<unsigned, 3> kFloatWidths{16, 32, 64};

void setLimit(Target& target, const LimitField& field, std::string_view text) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  constexpr int64_t kWidestSubgroup = 128;
  int64_t value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size() || value < field.least || value > kLargest)
    fail("target field '{}' takes a whole number from {} to {}, not '{}'", field.name, field.least, kLargest, text);
  if (field.name.ends_with("subgroup_size") && value != 0 && (!isPowerOfTwo(value) || value > kWidestSubgroup))
    fail("target field '{}' takes 0 or a power of two up to {}, not {}", field.name, kWidestSubgroup, value);
  target.*field.member = value;
}

std::string_view takeUntil(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

MatrixShape parseMatrixShape(std::string_view text) {
  constexpr int64_t kLongestSide = 256;
  std::string_view rest = text;
  const auto side = [&](char separator) {
    const std::string_view digits = takeUntil(rest, separator);
    int64_t value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    return end == digits.data() + digits.size() && value <= kLongestSide ? value : 0;
  };
  const auto type = [&] { return DataType::parse(takeUntil(rest, ':')).value_or(kVoid); };
  const MatrixShape shape{side('x'), side('x'), side(':'), type(), type()};
  if (std::min({shape.m, shape.n, shape.k}) < 1 || shape.operand.isVoid() || shape.result.isVoid() || !rest.empty())
    fail("target field 'matrix_shapes' takes shapes such as 16x16x16:float16:float32, joined by '+', not '{}'", text);
  return shape;
}

unsigned parseWidths(std::string_view key, std::string_view text) {
  unsigned widths = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view digits = takeUntil(rest, '+');
    const auto width = std::ranges::find(kFloatWidths, digits, [](unsigned each) { return std::to_string(each); });
    if (width == kFloatWidths.end())
      fail("target field '{}' takes any of the widths 16, 32 and 64, joined by '+', not '{}'", key, text);
    widths |= *width;
  }
  return widths;
}

std::string textOfWidths(unsigned widths) {
  std::string text;
  for (const unsigned width : kFloatWidths)
    if ((widths & width) != 0)
      text += fmt::format("{}{}", text.empty() ? "" : "+", width);
  return text;
}

void setField(Target& target, std::string_view key, std::string_view value) {
  if (key == "name") {
    target.name = value;
  } else if (key == "matrix_shapes") {
    for (target.matrixShapes.clear(); !value.empty();)
      target.matrixShapes.push_back(parseMatrixShape(takeUntil(value, '+')));
  } else if (key == "hardware") {
    const auto found = std::ranges::find(kHardwareNames, value);
    if (found == kHardwareNames.end())
      fail("target field 'hardware' takes desktop, mobile, software or cpu, not '{}'", value);
    target.hardware = static_cast<Hardware>(found - kHardwareNames.begin());
  } else if (key == "family") {
    const auto found = std::ranges::find(kFamilyNames, value);
    if (found == kFamilyNames.end())
      fail("target field 'family' takes one of {}, not '{}'", fmt::join(kFamilyNames, ", "), value);
    target.family = static_cast<Family>(found - kFamilyNames.begin());
  } else if (const std::optional<Feature> feature = featureNamed(key)) {
    if (value != "true" && value != "false")
      fail("target field '{}' takes true or false, not '{}'", key, value);
    target.features.set(*feature, value == "true");
  } else if (const auto limit = std::ranges::find(kLimits, key, &LimitField::name); limit != kLimits.end()) {
    setLimit(target, *limit, value);
  } else if (const auto control = std::ranges::find(kFloatControlFields, key, &WidthsField::name);
             control != kFloatControlFields.end()) {
    target.floatControls.*control->member = parseWidths(key, value);
  } else {
    std::vector<std::string_view> known(kFeatureNames.begin(), kFeatureNames.end());
    known.insert(known.end(), {"name", "hardware", "family", "matrix_shapes"});
    for (const LimitField& field : kLimits)
      known.push_back(field.name);
    for (const WidthsField& field : kFloatControlFields)
      known.push_back(field.name);
    fail("unknown target field '{}'{}", key, suggestion(key, known));
  }
}

Target presetOrFile(const std::string& name) {
  std::error_code ignored;
  // The first release had no preset for a family, and read a file of such a name.
  if (const std::optional<Target> preset = presetNamed(name);
      preset && (preset->family == Family::Unknown || !std::filesystem::is_regular_file(pathOf(name), ignored)))
    return *preset;
  if (!std::filesystem::exists(pathOf(name), ignored))
    fail("target '{}' is neither a file nor one of {}{}", name, fmt::join(kPresetNames, ", "),
         suggestion(name, kPresetNames));
  try {
    return Target::fromJson(readFile(name, size_t{1} << 20));
  } catch (Error& error) {
    error.file = name;
    throw;
  }
}

} // namespace

std::string_view nameOf(Feature feature) { return kFeatureNames[static_cast<size_t>(feature)]; }

std::string_view nameOf(Family family) { return kFamilyNames[static_cast<size_t>(family)]; }

std::optional<Feature> featureNamed(std::string_view name) {
  const auto found = std::ranges::find(kFeatureNames, name);
  return found == kFeatureNames.end() ? std::nullopt
                                      : std::optional(static_cast<Feature>(found - kFeatureNames.begin()));
}

std::vector<Feature> FeatureSet::list() const {
  std::vector<Feature> present;
  for (int i = 0; i < kFeatureCount; ++i)
    if (has(static_cast<Feature>(i)))
      present.push_back(static_cast<Feature>(i));
  return present;
}

Target Target::parse(std::string_view description) {
  size_t comma = description.find(',');
  Target target = presetOrFile(std::string(description.substr(0, comma)));
  while (comma != std::string_view::npos) {
    description.remove_prefix(comma + 1);
    comma = description.find(',');
    const std::string_view field = description.substr(0, comma);
    const size_t equals = field.find('=');
    if (equals == std::string_view::npos)
      fail("expected field=value in the target, found '{}'", field);
    setField(target, field.substr(0, equals), field.substr(equals + 1));
    // Whoever asks for a kind of hardware wants its plans, and not those of the device's family.
    if (field.starts_with("hardware="))
      target.family = Family::Unknown;
  }
  return target;
}

Target Target::fromJson(std::string_view text) {
  const nlohmann::json fields = parseJson(text, "target file");
  if (!fields.is_object())
    fail("a target file holds one JSON object, as 'tirc devices --json' writes");
  if (fields.contains("version") && fields["version"] != 1 && fields["version"] != kFormatVersion)
    fail("this tirc reads target files of version 1 to {} only", kFormatVersion);
  Target target;
  for (const auto& [key, value] : fields.items()) {
    if (value.is_structured())
      fail("target field '{}' takes a single value", key);
    if (key != "version")
      setField(target, key, value.is_string() ? value.get<std::string>() : value.dump());
  }
  return target;
}

std::string Target::toJson() const {
  nlohmann::ordered_json fields{{"version", kFormatVersion},
                                {"name", name},
                                {"hardware", kHardwareNames[static_cast<size_t>(hardware)]},
                                {"family", nameOf(family)}};
  for (const std::string_view feature : kFeatureNames)
    fields[std::string(feature)] = has(featureNamed(feature).value_or(Feature{}));
  for (const LimitField& field : kLimits)
    fields[std::string(field.name)] = this->*field.member;
  std::string shapes;
  for (const auto& [m, n, k, operand, result] : matrixShapes)
    shapes += fmt::format("{}{}x{}x{}:{}:{}", shapes.empty() ? "" : "+", m, n, k, operand.name(), result.name());
  fields["matrix_shapes"] = shapes;
  for (const WidthsField& field : kFloatControlFields)
    fields[std::string(field.name)] = textOfWidths(floatControls.*field.member);
  return fields.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Target Target::limitedTo(const Target& device) const {
  Target result = *this;
  result.features = features & device.features;
  for (const LimitField& field : kLimits)
    result.*field.member = std::min(this->*field.member, device.*field.member);
  // These two say what to tune for, and limit nothing.
  result.cores = cores;
  result.registers = registers;
  result.subgroupSize = offersSubgroupSize(device, subgroupSize) ? subgroupSize : 0;
  result.minSubgroupSize = std::max(minSubgroupSize, device.minSubgroupSize);
  if (result.minSubgroupSize > result.maxSubgroupSize)
    result.minSubgroupSize = result.maxSubgroupSize = 0;
  result.floatControls = floatControls & device.floatControls;
  std::erase_if(result.matrixShapes,
                [&](const MatrixShape& shape) { return std::ranges::count(device.matrixShapes, shape) == 0; });
  return result;
}

} // namespace tirc
