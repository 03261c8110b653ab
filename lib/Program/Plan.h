#pragma once

// The launch plan: everything about a compiled program except its device code. docs/program-format.md describes it.

#include "Support/Image.h"
#include "Support/Operation.h"
#include "tirc/Error.h"
#include "tirc/Target.h"

namespace tirc {

/// An expression that the host evaluates: a Const, a Var, a Load or a computable operation.
struct HostExpr {
  Op op = Op::Const;
  DataType type;
  /// The bits of a Const, the scalar slot of a Var, or the buffer slot of a Load.
  uint64_t value = 0;
  std::vector<HostExpr> args;
};

struct HostStep {
  enum class Kind : uint8_t {
    Let,      ///< Scalar slot `slot` = exprs {value}.
    Allocate, ///< Buffer slot `slot` gets exprs {count} elements of `type`, until its list of steps ends.
    Store,    ///< Into buffer slot `slot`: exprs {index, value}.
    If,       ///< exprs {condition}, `body`, `otherwise`.
    For,      ///< Scalar slot `slot` counts from 0 to exprs {extent}; `body`.
    While,    ///< exprs {condition}; `body`.
    Break,
    Continue,
    Return,   ///< exprs {} or {value}.
    Assert,   ///< exprs {condition}; `text` is the message.
    Launch,   ///< Kernel number `slot`, on `buffers`; exprs {scalars..., groups along x, y and z}.
    Constant, ///< Buffer slot `slot` is elements of `type` among the program's constants: exprs {count, first byte}.
    Call,     ///< Entry number `slot`, on `buffers`; exprs {scalars..., sizes...}.
    Print,    ///< A line: `text` is a format of Support/PrintFormat.h, and exprs has a value for each of its fields.
  };

  Kind kind = Kind::Let;
  Location location;
  uint32_t slot = 0;
  DataType type;
  std::string text;
  std::vector<HostExpr> exprs;
  std::vector<uint32_t> buffers;
  std::vector<HostStep> body;
  std::vector<HostStep> otherwise;
  /// Of a Call at the start of an entry that works on weights and constants alone, and of the Allocates of its results.
  /// If the caller promises not to change those weights, it need only run once.
  bool isPrepared = false;
  /// Of a Launch whose groups are loads of the first three elements of an int32 temporary, each within every device's
  /// limit. The device may then read them itself.
  bool isIndirect = false;
};

/// Whether a launch's groups along x, y and z are loads of the first three elements of one int32 buffer.
bool loadsGroups(const HostStep& launch);

inline constexpr size_t kConstantAlignment = 64;

struct EntryParameter {
  std::string name;
  /// Of a scalar or of a tensor's elements. Void for a pointer that takes a tensor of any type.
  DataType type;
  uint32_t slot = 0;
  bool isTensor = false;
  /// Absent for a pointer, which takes any shape with at least `leastElements`.
  std::optional<std::vector<HostExpr>> shape;
  int64_t leastElements = 0;
  bool isRead = false;
  bool isWritten = false;
  /// What a graph returns. It may have the name of an input.
  bool isResult = false;
  /// It is only read, and is expected to be the same in every call.
  bool isWeight = false;
  /// Of an output: the positions of the inputs that it may be passed as too, in spite of `noAlias`.
  std::vector<uint32_t> mayOverwrite;
  /// Present if it is an image.
  std::optional<ImageFormat> format;

  /// See Support/SizedResults.h.
  [[nodiscard]] bool isSizedByData() const { return isTensor && isResult && !shape; }
};

/// What a function takes.
struct Signature {
  std::string name;
  std::vector<EntryParameter> parameters;
  /// Scalars that take their values from the tensors' shapes.
  std::vector<EntryParameter> sizes;
  uint32_t scalarSlots = 0;
  uint32_t bufferSlots = 0;
  /// A tensor that is written may not be passed twice, except as its parameter's `mayOverwrite` says.
  bool noAlias = false;
  /// The source itself says so. Otherwise it is tirc that counts on it.
  bool isMarkedNoAlias = false;
};

struct Entry {
  Signature signature;
  std::vector<HostStep> body;
  /// Its target is the host and it launches nothing, so it is best run from the CPU's plan.
  bool isForHost = false;
  /// Only other entries call it.
  bool isInternal = false;
  /// If it has no body: the name under which the embedding program defines it.
  std::string external;

  /// The most bytes that its temporaries take at once, as an int64.
  [[nodiscard]] HostExpr peakBytes() const;
  /// What its prepared weights take besides, as an int64. Absent if it has none.
  [[nodiscard]] std::optional<HostExpr> preparedBytes() const;
};

/// How a kernel binds an image.
struct KernelImage {
  /// Of its view.
  ImageFormat format = ImageFormat::Rgba8;
  bool isStorage = false;
  /// Along u and v, if it comes with a linear sampler. Otherwise empty.
  std::vector<AddressMode> address;
  /// The one mip level that is bound; absent for all. A variable's slot is its position among the kernel's scalars.
  std::optional<HostExpr> level;

  [[nodiscard]] bool hasSampler() const { return !address.empty(); }
};

struct KernelBuffer {
  std::string name;
  uint32_t binding = 0;
  bool isRead = false;
  bool isWritten = false;
  /// Present if it shares its binding: where among the scalars its byte offset in that binding goes, as a uint32.
  std::optional<uint32_t> packedOffsetAt;
  std::string shape; ///< With its type, for people to read.
  /// Present if it is bound as an image. A kernel's images come before its other buffers.
  std::optional<KernelImage> image;
};

struct KernelScalar {
  std::string name;
  DataType type;
  uint32_t offset = 0;
};

/// Part of an estimate of what one thread does: so many operations, times the trips of the loops around them.
struct WorkTerm {
  int64_t operations = 0;
  /// Those that are known only at the launch. A variable's slot is its position among the kernel's scalars.
  std::vector<HostExpr> trips;
};

/// How one entry point of the SPIR-V module is dispatched.
struct KernelInterface {
  std::string name;
  std::array<uint32_t, 3> workgroup{1, 1, 1};
  /// The size that its subgroups must have, each of them full; or 0.
  uint32_t subgroupSize = 0;
  int64_t sharedBytes = 0;
  FeatureSet features;
  /// The cooperative matrices that it multiplies, if any.
  std::optional<MatrixShape> matrixShape;
  bool hasLoops = false;
  std::vector<KernelBuffer> buffers;
  std::vector<KernelScalar> scalars;
  uint32_t scalarBytes = 0;
  /// Present if the scalars are too many for push constants: the binding of the buffer that holds them.
  std::optional<uint32_t> scalarBinding;
  /// In the CPU's plan, the kernel itself: see CpuCode.h.
  std::string cpuCode;
  /// What its entry point asks for. The runtime puts its own device's in their place.
  FloatControls floatControls;
  /// To be summed. Empty if it was not estimated.
  std::vector<WorkTerm> work;

  [[nodiscard]] uint32_t bindingCount() const;
  [[nodiscard]] uint32_t imageCount() const;
};

struct Plan {
  std::string sourceName;
  std::vector<Entry> entries;
  std::vector<KernelInterface> kernels;
  /// The kind that its kernels were tuned for, as a target names it. It may be empty.
  std::string hardware;
  /// The names of the files that the source imports.
  std::vector<std::string> imports;

  /// The name of the file that a step comes from.
  [[nodiscard]] const std::string& fileOf(Location where) const {
    return where.file == 0 || where.file > imports.size() ? sourceName : imports[where.file - 1];
  }
  /// With no name, the only entry, or else "main".
  [[nodiscard]] const Entry& entry(std::string_view name) const;
  [[nodiscard]] FeatureSet features() const;
  [[nodiscard]] bool hasHostEntries() const;

  /// `indent` is -1 for one line.
  [[nodiscard]] std::string toJson(int indent) const;
  /// Refuses a plan that could not be executed safely.
  static Plan fromJson(std::string_view text);
  void check() const;
};

} // namespace tirc
