#pragma once

// The state of the reference executor. A workgroup's threads run in lockstep: each statement is run by all those
// that reach it before the next one starts.

#include "IR/Builder.h"
#include "IR/ExprTable.h"
#include "Reference/Memory.h"
#include "Reference/Reference.h"
#include "Support/Image.h"

#include <deque>
#include <map>

namespace tirc::reference {

using Ids = std::array<int64_t, kHardwareAxes>;

struct Thread {
  enum class State : uint8_t { Running, Broke, Continued, Returned };

  std::vector<Datum> slots;
  /// Local memory by storage. What it has not written it sees as its parent left it.
  std::unordered_map<size_t, Memory> locals;
  Thread* parent = nullptr;
  Ids ids{};
  uint32_t index = 0;    ///< Within the workgroup.
  uint8_t boundAxes = 0; ///< A mask of those whose binding it is inside.
  uint32_t subgroupEpoch = 0;
  State state = State::Running;
  Datum result;
};

using Threads = std::vector<Thread*>;

struct Storage {
  std::string_view name;
  Scope scope = Scope::Global;
  int64_t bytes = 0;
  bool isArgument = false;
  Memory global;
  /// In a sample: what it holds until it is written. If this is empty, values are generated.
  std::span<const std::byte> contents;
  bool wasGenerated = false;
  /// The argument that it is written back to.
  HostTensor* tensor = nullptr;
  /// Of an image with several mip levels.
  std::optional<ImageShape> mipChain;
};

struct Workgroup {
  const Function* function = nullptr;
  Ids extents{};
  std::vector<Thread> threads;
  std::unordered_map<size_t, Memory> shared;
  uint32_t number = 0;
  uint32_t epoch = 0;
  /// A source that does not pin the size must work with any.
  uint32_t chosenSubgroupSize = 4;

  [[nodiscard]] uint32_t subgroupSize() const {
    return function->subgroupSize > 0 ? static_cast<uint32_t>(function->subgroupSize) : chosenSubgroupSize;
  }
};

struct Address {
  size_t storage;
  int64_t offset;
  const Buffer* buffer;
};

/// A `T.parallel` loop that is running on the host, and what its iterations have touched.
struct ParallelLoop {
  Stmt loop;
  uint32_t iteration = 0;
  /// The compiler finds it false too, and keeps the loop's order.
  bool isKnownFalse = false;
  std::unordered_set<size_t> ownStorage; ///< Allocated by its iterations.
  std::map<std::pair<size_t, int64_t>, History> histories;
};

class Machine {
public:
  explicit Machine(const Module& module, LineHandler printHandler = nullptr)
      : functions_(module), printHandler_(std::move(printHandler)) {}

  std::optional<Scalar> run(const Function& function, std::span<const Input> inputs);

private:
  friend class Sampler;

  // Access.cpp
  Datum& slot(Thread& thread, Expr var, int lane = 0) {
    const size_t* number = slotNumbers_.find(var);
    if (number == nullptr || thread.slots.size() < slotCount_)
      return newSlot(thread, var, lane);
    return thread.slots[*number + static_cast<size_t>(lane)];
  }
  Datum& newSlot(Thread& thread, Expr var, int lane);
  Datum newStorage(Expr data, Storage storage);
  Address locate(const Buffer* buffer, Exprs indices, Thread& thread, int lane);
  Memory& memoryOf(const Address& address, Thread& thread);
  Datum read(const Address& address, Thread& thread, bool isAtomic = false);
  Datum readBytes(const Address& address, Thread& thread);
  Datum readUnwrittenSample(const Address& address);
  void write(const Address& address, const Datum& datum, Thread& thread, bool isAtomic = false);
  [[nodiscard]] bool mayRace() const { return !isSampling_ && (group_ != nullptr || !parallelLoops_.empty()); }
  void checkRead(const Address& address, Thread& thread, bool isAtomic);
  void checkWrite(const Address& address, Scalar value, Thread& thread, bool isAtomic);
  std::optional<Stamp> stampOf(const Address& address, const Thread& thread, bool isAtomic) const;
  /// `note` tells an element's history of the access, and gives the earlier one that it conflicts with.
  template <typename F> void checkParallelLoops(const Address& address, const Thread& thread, bool isAtomic, F note);
  [[nodiscard]] bool takesEffect(Scope scope, const Thread& thread) const;
  /// Refuses a value that depends on memory never written.
  Scalar defined(Datum datum, std::string_view use, const Thread& thread) const;
  [[noreturn]] void fault(const Thread& thread, const std::string& what) const;

  // Evaluate.cpp
  Datum evaluate(Expr e, Thread& thread, int lane = 0);
  Datum evaluateOther(Expr e, Thread& thread, int lane);
  /// Most indices and extents are leaves.
  int64_t integer(Expr e, Thread& thread, std::string_view use, int lane = 0) {
    if (e->op == Op::Const)
      return e->scalar().asInt();
    if (const Datum* held = e->op == Op::Var ? &slot(thread, e, lane) : nullptr; held && held->taint == nullptr)
      return held->value.asInt();
    return defined(evaluate(e, thread, lane), use, thread).asInt();
  }
  Datum operate(Op op, DataType type, std::span<const Datum> operands, const Thread& thread) const;
  Datum select(Expr e, Thread& thread, int lane);
  Datum guardedArm(Expr e, bool holds, Thread& thread, int lane);
  void evaluateEffects(Expr e, Thread& thread, int lane);
  Datum regroup(Expr e, Thread& thread, int lane);
  Datum atomic(Expr e, Thread& thread, int lane);
  Datum collective(Expr e, Thread& thread, int lane);
  void printLine(Expr e, Thread& thread);
  void bind(Expr var, Expr value, Thread& thread);

  // Execute.cpp
  void execute(Stmt s, const Threads& threads);
  void executeSequence(Stmt s, const Threads& threads);
  void executeLoop(Stmt s, Threads threads);
  void executeHostLoop(Stmt s, const Threads& host);
  void executeBlock(Stmt s, const Threads& threads);
  void executeStore(Stmt s, const Threads& threads);
  void executeAlloc(const Buffer* buffer, const Threads& threads);
  void call(const Function& callee, Exprs arguments, const Threads& threads);
  void allocateResult(Exprs arguments, Thread& host);
  std::pair<Threads, Threads> split(Expr condition, const Threads& threads);

  // Images.cpp
  struct BoundImage;
  Datum imageOperation(Expr e, Thread& thread, int lane);
  Datum accessImage(Expr e, Thread& thread, int channel);
  Datum sampleImage(const BoundImage& image, Expr e, Thread& thread, int channel);
  Datum readTexel(const BoundImage& image, int64_t level, int64_t y, int64_t x, int channel, Thread& thread);
  /// Refuses the part of a mip chain's tensor that belongs to no level.
  void checkIsInLevel(const ImageShape& shape, const Address& address, const Thread& thread) const;

  // Matrices.cpp
  void executeTileOperation(Stmt s, const Threads& threads);
  void executeMatrixOperation(Expr e, Thread& thread);

  // Workgroups.cpp
  void launch(Stmt body, Thread& host);
  void measure(Stmt s, Thread& scratch, VarSet& unknown, Ids& extents);
  void bindAxis(Stmt loop, const Threads& threads);
  void forkVirtualThreads(Stmt loop, const Threads& threads);
  void barrier(BarrierScope scope, const Threads& threads);
  void allreduce(Stmt s, const Threads& threads);

  FunctionTable functions_;
  LineHandler printHandler_;
  /// A sample skips trips and generates data, so what it gets wrong is no fault of the source. See Sample.h.
  bool isSampling_ = false;
  const Function* function_ = nullptr;
  Location location_;
  ExprTable<size_t> slotNumbers_;
  size_t slotCount_ = 0;
  VarMap<size_t> storageNumbers_;
  std::vector<Storage> storages_;
  std::deque<UnwrittenRead> unwrittenReads_;
  Workgroup* group_ = nullptr; ///< Null on the host.
  uint32_t launches_ = 0;
  std::vector<ParallelLoop> parallelLoops_;
  VarMap<Axis> threadVars_;
  Builder builder_;
  std::unordered_map<Stmt, Stmt> tileLoops_; ///< For each tile operation that has run.
  const Threads* active_ = nullptr;          ///< Those running the current statement.
  /// While threads take turns in a reduction: those that share its result, which a local buffer must show to all.
  const Threads* sharers_ = nullptr;
};

/// A pointer holds its storage's number above a byte offset.
inline constexpr unsigned kOffsetBits = 40;

/// Whether two threads differ on the axes of `mask` at most.
inline bool areInOneRow(const Thread& a, const Thread& b, uint8_t mask) {
  for (const Axis axis : kThreadAxes)
    if ((mask & maskOf(axis)) == 0 && a.ids[indexOf(axis)] != b.ids[indexOf(axis)])
      return false;
  return true;
}

} // namespace tirc::reference
