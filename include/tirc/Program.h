#pragma once

#include "tirc/Error.h"
#include "tirc/ImageFormat.h"
#include "tirc/Target.h"

#include <memory>
#include <span>

namespace tirc {

struct Program;
struct Signature;

struct ParameterInfo {
  std::string name;
  DataType type; ///< Of a tensor's elements. Void for a pointer that takes any.
  bool isTensor = false;
  bool isWritten = false;
  /// -1 for a symbolic extent. Absent for a scalar, for a pointer that takes any shape, and for a result whose shape
  /// depends on data.
  std::optional<std::vector<int64_t>> shape;
  /// What a graph returns. It may have the name of an input. False in programs that tirc 0.1 compiled.
  bool isResult = false;
  bool isRead = false;
  /// It was compiled as a tensor that is the same in every call, so `Tensor::asConstant` may save work on it.
  bool isWeight = false;
  /// For each axis of `shape`, the name of the size or the scalar that is its extent. Empty for a constant, and for a
  /// formula such as `n + 1`.
  std::vector<std::string> extentNames;
  /// Present if it is an image. `type` is then that of its stored channels.
  std::optional<ImageFormat> format;
};

/// A function that can be called: its name, and what it takes.
///
/// Threads: it is immutable, and copies share it. Any number of threads may use it.
class TIRC_API EntryPoint {
public:
  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::vector<ParameterInfo> parameters() const;
  /// Its symbolic sizes, which most calls leave to follow from the tensors' shapes. Among a call's arguments, their
  /// positions come after the parameters'.
  [[nodiscard]] std::vector<ParameterInfo> sizes() const;

  /// The position of a parameter or a size. "result" also names the only result of a model that gives it in a tuple.
  [[nodiscard]] size_t positionOf(std::string_view name) const;
  /// The same, but where an input has the name of a result, that of the result.
  [[nodiscard]] size_t outputPositionOf(std::string_view name) const;
  /// Whether one tensor may be passed for the parameters at both positions, as an elementwise function's input and
  /// output may. Their types and shapes must allow it too.
  [[nodiscard]] bool mayShareTensor(size_t first, size_t second) const;

private:
  friend struct Pimpl;
  std::shared_ptr<const Signature> self_;
  EntryPoint() = default;
};

/// SPIR-V, with its launch plan and CPU code. In tirc::compiler and tirc::runtime alike.
///
/// Threads: it is immutable, and copies share it. Any number of threads may use it.
class TIRC_API CompiledProgram {
public:
  /// Reads a `.spv` from tirc, and refuses one that is damaged. `constants` is the `.spv.constants` file, if it has
  /// one.
  static CompiledProgram load(std::span<const std::byte> file, std::span<const std::byte> constants = {});
  static CompiledProgram load(std::span<const uint32_t> file) { return load(std::as_bytes(file)); }
  /// Reads a `.spv` whose contents came from `path`. If its constants are apart, it reads `constantsPath(path)` too.
  static CompiledProgram loadFrom(const std::string& path, std::span<const std::byte> file);
  static std::string constantsPath(const std::string& path) { return path + ".constants"; }

  /// The contents of its `.spv` file, with all its constants inside.
  [[nodiscard]] std::vector<uint32_t> words() const;
  /// The same without them. `constants` is then the contents of the `.spv.constants` file.
  [[nodiscard]] std::vector<uint32_t> wordsWithoutConstants() const;
  [[nodiscard]] std::span<const std::byte> constants() const;
  /// The kernels alone, for a host that launches them itself. With no plan, tirc cannot load it.
  [[nodiscard]] std::span<const uint32_t> spirv() const;
  [[nodiscard]] std::string planJson() const;
  /// What a Vulkan device must have switched on.
  [[nodiscard]] FeatureSet features() const;
  /// The kind of hardware that its SPIR-V was tuned for. Nothing if it has no kernels, or tirc 0.1 compiled it.
  [[nodiscard]] std::optional<Hardware> hardware() const;
  [[nodiscard]] std::vector<std::string> entries() const;
  /// With no name, the only entry, or else "main".
  [[nodiscard]] EntryPoint entry(std::string_view name = {}) const;
  /// With no name, of the only entry, or else of "main".
  [[nodiscard]] std::vector<ParameterInfo> parameters(std::string_view entry = {}) const;

private:
  friend struct Pimpl;
  std::shared_ptr<const Program> self_;
  CompiledProgram() = default;
};

} // namespace tirc
