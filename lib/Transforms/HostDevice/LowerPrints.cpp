// Lets a kernel print, with nothing but an atomic and stores. Each line takes the next record of a log, and after the
// launch the host prints the records. A record is the number of its print statement, and then the values in words.
//
// Expects unified threads, and prints whose values have no effects. Leaves prints on the host alone.
//
//   kernel:  print_line("x = {}", x)     ->     line = atomic_add(log[0], 1)
//                                               if line < 4096:
//                                                   log[line * 2 + 1] = 0
//                                                   log[line * 2 + 2] = reinterpret("uint32", x)
//
//   host:    launch(kernel, X)           ->     log[0] = 0
//                                               launch(kernel, X, log)
//                                               for line in range(min(log[0], 4096)):
//                                                   if log[line * 2 + 1] == 0:
//                                                       print_line("x = {}", reinterpret("float32", log[line * 2 + 2]))

#include "IR/Kernel.h"
#include "IR/Rewriter.h"
#include "IR/Walk.h"
#include "Transforms/Legalize/Bits.h"
#include "Transforms/Passes.h"

namespace tirc {
namespace {

/// From one launch. The host says how many more there were.
constexpr int64_t kMostPrintedLines = 4096;
constexpr int kLogWordBits = 32;

bool isPrint(Stmt s) { return s->kind == StmtKind::Evaluate && s->value()->op == Op::Print; }

/// Where the words of a kernel's lines are. The first word counts the lines.
class PrintLog {
public:
  PrintLog(Builder& builder, Stmt kernel) : b(builder) {
    const auto note = [&](Stmt s) {
      if (!isPrint(s))
        return;
      int64_t words = 1;
      for (const Expr value : s->value()->args)
        words += value->type.bits > kLogWordBits ? 2 : 1;
      recordWords_ = std::max(recordWords_, words);
    };
    forEachStmt(kernel, note, kHasPrint);
  }

  [[nodiscard]] const Buffer* newBuffer() const {
    return b.newBuffer("print_log", kUInt32, Scope::Global, {b.integer(1 + kMostPrintedLines * recordWords_)});
  }

  /// The kernel's side of a print.
  Stmt write(const Buffer* log, Stmt print) {
    const Expr ticket = b.var("ticket", kUInt32);
    std::vector<Expr> words{b.integer(std::ssize(prints_), kUInt32)};
    for (const Expr value : print->value()->args) {
      if (value->type.bits > kLogWordBits)
        words.insert(words.end(), {halfOf(b, value, 0), halfOf(b, value, 1)});
      else
        words.push_back(toBits(b, value, kUInt32));
    }
    std::vector<Stmt> stores;
    for (int64_t word = 0; const Expr value : words)
      stores.push_back(b.store(log, {positionOf(b.cast(kInt32, ticket), word++)}, value));
    prints_.push_back(print);
    return b.seq({b.let(ticket, b.access(Op::AtomicAdd, log, {b.integer(0), b.integer(1, kUInt32)})),
                  b.ifThen(b.lt(ticket, kMostPrintedLines), b.seq(stores))});
  }

  /// The host's side of them all.
  [[nodiscard]] Stmt read(const Buffer* log) const {
    const Expr count = b.var("lines", kUInt32);
    const Expr line = b.var("line", kInt32);
    const auto wordAt = [&](int64_t word) { return b.load(log, {positionOf(line, word)}); };
    std::vector<Stmt> cases;
    for (const Stmt print : prints_) {
      b.location = print->location;
      std::vector<Expr> values;
      for (int64_t word = 1; const Expr value : print->value()->args) {
        Expr bits = wordAt(word++);
        if (value->type.bits > kLogWordBits)
          bits = b.binary(Op::BitOr, bits, b.binary(Op::Shl, b.cast(kUInt64, wordAt(word++)), kLogWordBits));
        values.push_back(fromBits(b, bits, value->type));
      }
      cases.push_back(b.ifThen(b.eq(wordAt(0), int64_t{std::ssize(cases)}),
                               b.stmt(StmtKind::Evaluate, {b.withArgs(print->value(), values)})));
    }
    const Expr kept = b.binary(Op::Min, count, kMostPrintedLines);
    const Expr excess =
        b.print(fmt::format("... and {{}} more lines, past the limit of {} for one launch", kMostPrintedLines),
                {b.sub(count, kept)});
    return b.seq({b.let(count, b.load(log, {b.integer(0)})), b.forLoop(line, b.cast(kInt32, kept), b.seq(cases)),
                  b.ifThen(b.lt(kept, count), b.stmt(StmtKind::Evaluate, {excess}))});
  }

private:
  [[nodiscard]] Expr positionOf(Expr line, int64_t word) const { return b.add(b.mul(line, recordWords_), 1 + word); }

  Builder& b;
  int64_t recordWords_ = 1;
  std::vector<Stmt> prints_; ///< By number.
};

LaunchEdit logPrints(Builder& b, Function& kernel) {
  if (!kernel.body->has(kHasPrint))
    return nullptr;
  const KernelNest nest(kernel);
  PrintLog layout(b, nest.body);
  const Buffer* log = layout.newBuffer();
  const Stmt body = mapStmts(b, nest.body, [&](Stmt s) { return isPrint(s) ? layout.write(log, s) : s; }, kHasPrint);
  kernel.body = nest.around(b, b.seq({b.view(log), body}));
  const auto position = std::ssize(kernel.parameters);
  kernel.parameters.push_back({log->data});
  return [&b, layout, position](Stmt launch) {
    const Buffer* own = layout.newBuffer();
    std::vector<Expr> exprs(launch->exprs.begin(), launch->exprs.end());
    exprs.insert(exprs.begin() + position, own->data);
    return b.seq({b.alloc(own), b.store(own, {b.integer(0)}, b.integer(0, kUInt32)), b.withExprs(launch, exprs),
                  layout.read(own)});
  };
}

} // namespace

void lowerPrints(Module& module, PassContext& context) {
  editKernels(module, context.b, [&](Function& kernel) { return logPrints(context.b, kernel); });
}

} // namespace tirc
