#pragma once

#include "tirc/DataType.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tirc {

/// What a Vulkan 1.1 device may lack. docs/targets.md maps each to its Vulkan feature.
enum class Feature : uint8_t {
  Int8,
  Int16,
  Int64,
  Float16,
  Float64,
  Storage8,
  Storage16,
  Int64Atomics,
  FloatAtomics,
  SubgroupArithmetic,
  SubgroupShuffle,
  IntegerDot,
  MemoryModel,
  CooperativeMatrix,
  SubgroupBallot,
};
inline constexpr int kFeatureCount = 15;

/// The name that target files and `--target` use.
TIRC_API std::string_view nameOf(Feature feature);
TIRC_API std::optional<Feature> featureNamed(std::string_view name);

class TIRC_API FeatureSet {
public:
  static constexpr FeatureSet all() { return FeatureSet((1U << kFeatureCount) - 1); }

  constexpr FeatureSet() = default;
  [[nodiscard]] constexpr bool has(Feature feature) const { return (mask_ & bit(feature)) != 0; }
  constexpr void set(Feature feature, bool present = true) {
    mask_ = present ? mask_ | bit(feature) : mask_ & ~bit(feature);
  }
  [[nodiscard]] std::vector<Feature> list() const;

  friend constexpr FeatureSet operator|(FeatureSet a, FeatureSet b) { return FeatureSet(a.mask_ | b.mask_); }
  friend constexpr FeatureSet operator&(FeatureSet a, FeatureSet b) { return FeatureSet(a.mask_ & b.mask_); }
  friend constexpr bool operator==(FeatureSet, FeatureSet) = default;

private:
  constexpr explicit FeatureSet(uint32_t mask) : mask_(mask) {}
  static constexpr uint32_t bit(Feature feature) { return 1U << static_cast<unsigned>(feature); }
  uint32_t mask_ = 0;
};

/// The kind of hardware to tune for. It never changes what is legal.
enum class Hardware : uint8_t { Desktop, Mobile, Software, Cpu };

/// GPUs of one design, which are tuned for alike. It never changes what is legal either.
enum class Family : uint8_t { Unknown, Nvidia, Amd, Intel, Apple, Adreno, Mali };

/// The name that target files use, and that the family's preset has.
TIRC_API std::string_view nameOf(Family family);

/// A product of an m by k matrix and a k by n one that a subgroup can do together.
struct MatrixShape {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  DataType operand;
  DataType result;

  friend bool operator==(const MatrixShape&, const MatrixShape&) = default;
};

/// The float widths (16, 32 and 64, or-ed together) for which a device can be asked to keep to IEEE 754, through
/// VK_KHR_shader_float_controls. A kernel asks for each that it uses.
struct FloatControls {
  unsigned preservesSpecials = 0; ///< Signed zeros, infinities and NaN.
  unsigned roundsToEven = 0;
  unsigned preservesSubnormals = 0;

  friend constexpr FloatControls operator&(FloatControls a, FloatControls b) {
    return {a.preservesSpecials & b.preservesSpecials, a.roundsToEven & b.roundsToEven,
            a.preservesSubnormals & b.preservesSubnormals};
  }
  friend bool operator==(const FloatControls&, const FloatControls&) = default;
};

/// Everything the compiler knows about a device. The defaults are what Vulkan 1.1 guarantees.
struct TIRC_API Target {
  std::string name = "minimal";
  Hardware hardware = Hardware::Mobile;
  FeatureSet features;
  /// The size that kernels may pin their subgroups to, or 0 if they must work with any.
  int64_t subgroupSize = 0;
  /// In a workgroup whose subgroups are pinned.
  int64_t maxSubgroups = 32;
  int64_t maxThreads = 128;
  int64_t maxThreadsX = 128;
  int64_t maxThreadsY = 128;
  int64_t maxThreadsZ = 64;
  int64_t maxGroupsX = 65535;
  int64_t maxGroupsY = 65535;
  int64_t maxGroupsZ = 65535;
  int64_t maxSharedBytes = 16384;
  int64_t maxPushConstantBytes = 128;
  int64_t maxBuffers = 4;
  int64_t maxBufferBytes = int64_t{1} << 27;
  std::vector<MatrixShape> matrixShapes;
  /// Subgroups can also be pinned to each power of two between these. Both are 0 if there is no choice.
  int64_t minSubgroupSize = 0;
  int64_t maxSubgroupSize = 0;
  FloatControls floatControls;
  /// If it is known, it is tuned for in place of `hardware`.
  Family family = Family::Unknown;
  /// A core runs whole workgroups: NVIDIA's multiprocessor, or AMD's compute unit. 0 takes the family's usual number.
  int64_t cores = 0;
  /// The 32-bit registers that the threads on one core share. 0 takes the family's usual number.
  int64_t registers = 0;

  [[nodiscard]] bool has(Feature feature) const { return features.has(feature); }

  /// Reads `preset[,field=value...]` or `file.json[,field=value...]`.
  static Target parse(std::string_view description);
  static Target fromJson(std::string_view text);
  [[nodiscard]] std::string toJson() const;
  /// This target without whatever `device` lacks.
  [[nodiscard]] Target limitedTo(const Target& device) const;
};

} // namespace tirc
