#pragma once

// The runtime: link tirc::runtime. It needs no compiler. docs/library.md has the rules for threads.
// Each class is a handle: copies share one object, which keeps alive what it needs, so they may end in any order.

#include "tirc/DeviceOptions.h"
#include "tirc/Program.h"
#include "tirc/Scalar.h"

#include <chrono>
#include <variant>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tirc {

struct TensorData;
struct OpenDevice;
struct LoadedProgram;
struct SharedInvocation;

/// A dense, row-major array, on a device or on the host. A call copies a host tensor to its device and back each time.
///
/// Threads: any number may use it, but none may write its contents, by any means, while another reads or writes them.
class TIRC_API Tensor {
public:
  /// Over the caller's memory, which must outlive every use.
  static Tensor onHost(DataType type, std::vector<int64_t> shape, void* data);
  /// Shares a dense tensor on the CPU, and calls its deleter when done. If it refuses, the tensor stays the caller's.
  static Tensor fromDLPack(DLManagedTensor* tensor);
  /// The same for DLPack 1. One that is marked read-only can be an input; whatever would write it is refused.
  static Tensor fromDLPackVersioned(DLManagedTensorVersioned* tensor);
  /// Shares a host tensor, or copies one that is on a device or read-only. The caller must call the result's deleter.
  [[nodiscard]] DLManagedTensor* toDLPack() const;
  /// The same for DLPack 1, whose flags say whether it is a copy. A read-only tensor is shared, and marked so.
  [[nodiscard]] DLManagedTensorVersioned* toDLPackVersioned() const;

  /// A read-only tensor over the same memory, whose contents the caller promises not to change while it is in use. If
  /// it is a weight, `Executable::bind` transposes or packs it once for all the calls that are given it or its copies.
  [[nodiscard]] Tensor asConstant() const;

  /// A view of the rows from `begin` up to `end` of the first axis. A view shares the memory and keeps it alive, and is
  /// read-only or constant if this tensor is.
  [[nodiscard]] Tensor slice(int64_t begin, int64_t end) const;
  /// A view of all the elements in another shape. One extent may be -1, for what the others leave.
  [[nodiscard]] Tensor reshape(std::vector<int64_t> shape) const;

  [[nodiscard]] DataType type() const;
  [[nodiscard]] const std::vector<int64_t>& shape() const;
  [[nodiscard]] size_t byteCount() const;
  /// Each takes the whole tensor's bytes, and first waits for the calls that tirc has submitted on it.
  void write(std::span<const std::byte> from) const;
  void read(std::span<std::byte> to) const;
  /// The same for some of its bytes, from `offset` on.
  void writeAt(size_t offset, std::span<const std::byte> from) const;
  void readAt(size_t offset, std::span<std::byte> to) const;
  /// The bytes of a tensor on the host, with no copy. Empty for one on a Vulkan device.
  [[nodiscard]] std::span<const std::byte> hostBytes() const;
  /// Nested brackets as NumPy prints them, with the middle of a long array left out.
  [[nodiscard]] std::string text() const;

private:
  friend struct Pimpl;
  std::shared_ptr<TensorData> self_;
  Tensor() = default;
};

/// A number of the parameter's exact type, a tensor, or nothing for an output that the call should allocate.
using CallArgument = std::variant<std::monostate, Scalar, Tensor>;

struct KernelTime {
  std::string kernel;
  std::chrono::nanoseconds start{}; ///< From the start of the call.
  std::chrono::nanoseconds duration{};
  /// What it reads and writes, for people: "float32[n, 64] float32[64, 64] -> float32[n, 64]". It may be empty.
  std::string shapes;
};

/// A call that has been started. If it and its Call both end first, the last to end waits for the work.
///
/// Threads: any number may use it.
class TIRC_API Completion {
public:
  /// Also updates the call's host tensors. Gives what the function returns.
  std::optional<Scalar> wait() const; // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] bool isDone() const;

private:
  friend struct Pimpl;
  std::shared_ptr<SharedInvocation> self_;
  Completion() = default;
};

/// An entry with its arguments. It is recorded by its first run and replayed by the rest, with no allocation and no
/// descriptor update, unless the entry's host code reads or writes its tensors, or an argument has been changed.
///
/// Threads: any number may use it; their runs take turns. Different calls run at once.
class TIRC_API Call {
public:
  /// First waits for its own last run. It returns once the work is submitted, and calls take effect in the order
  /// started. Until it is done, the caller's own memory behind a host tensor is the call's. On the CPU it does the work
  /// itself if the device has a `taskSystem`, or the program has packed functions or results sized by their data.
  [[nodiscard]] Completion start() const;
  std::optional<Scalar> run() const; // NOLINT(modernize-use-nodiscard)

  /// Changes the argument for a parameter or a size, for the runs that start from now on. The next `start` or `tensor`
  /// checks the changes together, and works out anew the sizes and the outputs that were left out. Once the call has
  /// run with its largest sizes, a change allocates nothing on the device.
  void set(size_t position, const CallArgument& value) const;
  /// From now on, takes its temporaries from the same memory as `other`, and as the calls that share with that one.
  /// They must be on one device. Their runs then take turns.
  void shareTemporaries(const Call& other) const;
  /// How much memory `placeTemporaries` needs, for the arguments as they are now. It allocates nothing.
  [[nodiscard]] size_t temporaryBytes() const;
  /// From now on, keeps its temporaries in `memory`: a tensor of any type on the call's device, which starts at a
  /// multiple of 16 bytes. The memory is the call's only while it runs. A run that needs more is refused.
  void placeTemporaries(const Tensor& memory) const;

  /// The tensor at a parameter's position, which may be one that was allocated. Ask again after a `set` that changes
  /// its shape, and after each run for a result whose shape depends on data. A call does not keep a constant that it
  /// reads only in its prepared form.
  [[nodiscard]] Tensor tensor(size_t position) const;
  /// Each launch of the last run, if the call is timed.
  [[nodiscard]] std::vector<KernelTime> kernelTimes() const;

private:
  friend struct Pimpl;
  std::shared_ptr<SharedInvocation> self_;
  Call() = default;
};

/// A Vulkan device, or the CPU.
///
/// Threads: any number may use it.
class TIRC_API Device {
public:
  static Device open(const DeviceOptions& options = {});

  /// What to compile for.
  [[nodiscard]] const Target& target() const;
  [[nodiscard]] bool isCpu() const;
  /// Why DeviceKind::Auto took no GPU; empty if it did.
  [[nodiscard]] const std::string& fallbackReason() const;
  /// Zeros.
  [[nodiscard]] Tensor allocate(DataType type, std::vector<int64_t> shape) const;
  /// Zeros, which kernels can use as an image with no copy. The shape is (height, width, channels), or
  /// (levels, height, width, channels). On the CPU it is a plain tensor.
  [[nodiscard]] Tensor allocateImage(ImageFormat format, std::vector<int64_t> shape) const;
  /// A copy in the device's own memory, which can be written even if the original cannot.
  [[nodiscard]] Tensor upload(const Tensor& tensor) const;

private:
  friend struct Pimpl;
  std::shared_ptr<OpenDevice> self_;
  Device() = default;
};

/// A device that could be opened. All but `target` is for people to read.
struct DeviceInfo {
  Target target;
  /// Its kind, its version of Vulkan and its driver; or the CPU's threads and instruction set.
  std::string summary;
  std::vector<std::string> notes;
};

/// The best first, as DeviceOptions::vulkanNumber counts them. Throws if Vulkan cannot be loaded.
TIRC_API std::vector<DeviceInfo> listVulkanDevices();
TIRC_API DeviceInfo describeCpu();

/// A program whose kernels are ready on one device.
///
/// Threads: any number may use it.
class TIRC_API Executable {
public:
  static Executable load(const CompiledProgram& program, const Device& device);
  /// On a device of its own. DeviceKind::Auto passes over each GPU on which the program fails to load.
  static Executable load(const CompiledProgram& program, const DeviceOptions& options = {});
  /// The same with a program for each device that is tried, such as one compiled for its target. `programFor` passes
  /// over a GPU by throwing an Error. If the options name the device, each pipeline is made by the first call to need
  /// it.
  static Executable loadFor(const DeviceOptions& options,
                            const std::function<CompiledProgram(const Device&)>& programFor);

  [[nodiscard]] Device device() const;
  /// Supplies a packed function that a graph calls. It is run by the thread that starts the call, and gets the inputs
  /// and then the results to fill, as numbers and host tensors that last until it returns. If it throws, the call
  /// fails.
  void define(std::string name, std::function<void(const std::vector<CallArgument>&)> function) const;
  /// Hears each line that the program prints, without its line end; with none, the lines are dropped. It is called
  /// before the call is done, on whichever thread runs the call's host code. If it throws, the call fails.
  void onPrint(std::function<void(const std::string&)> handler) const;
  /// Checks the arguments, and works out the symbolic sizes. An empty name is the only entry, or else "main". A timed
  /// call takes timestamps, and so runs its kernels one at a time.
  [[nodiscard]] Call bind(std::string_view entry, const std::vector<CallArgument>& arguments,
                          bool isTimed = false) const;

private:
  friend struct Pimpl;
  std::shared_ptr<const LoadedProgram> self_;
  Executable() = default;
};

} // namespace tirc
