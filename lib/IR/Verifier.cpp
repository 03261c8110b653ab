#include "IR/Verifier.h"

#include "IR/Builder.h"
#include "IR/Image.h"
#include "IR/Printer.h"
#include "IR/Tile.h"
#include "IR/Walk.h"
#include "Support/Integers.h"

namespace tirc {
namespace {

bool acceptsType(OpFamily family, DataType type) {
  switch (family) {
  case OpFamily::Arithmetic: return type.isInteger() || type.isFloat();
  case OpFamily::Integer: return type.isInteger();
  case OpFamily::Logical: return type.isBool();
  case OpFamily::Comparison: return type.isNumeric();
  default: return type.isFloat();
  }
}

class FunctionVerifier {
public:
  FunctionVerifier(const Function& function, const FunctionTable& functions)
      : function_(function), functions_(functions), location_(function.location) {}

  void run() {
    for (const Expr size : function_.sizes)
      define(size, size->name);
    for (const Parameter& parameter : function_.parameters)
      define(parameter.var, parameter.var->name);
    for (const Parameter& parameter : function_.parameters)
      if (parameter.buffer != nullptr)
        declare(parameter.buffer);
    if (function_.body->has(kHasLoopExit))
      fail(location_, "'{}' has a break or continue outside any loop", function_.name);
    check(function_.body);
  }

private:
  void define(const void* object, std::string_view name) {
    if (!isVisible_.emplace(object, true).second)
      fail(location_, "'{}' is defined twice", name);
    scope_.push_back(object);
  }

  void use(const void* object, std::string_view name) const {
    if (const auto found = isVisible_.find(object); found == isVisible_.end() || !found->second)
      fail(location_, "'{}' is used where it has no value", name);
  }

  void leave(size_t mark) {
    for (; scope_.size() > mark; scope_.pop_back())
      isVisible_[scope_.back()] = false;
  }

  void require(bool holds, std::string_view rule, Expr e) const {
    if (!holds)
      fail(location_, "{}: {}", rule, print(e).substr(0, 200));
  }

  void declare(const Buffer* buffer) {
    use(buffer->data, buffer->data->name);
    forEachLayoutExpr(buffer, [&](Expr e) {
      check(e);
      require(e->type.isInteger() && !e->type.isVector(), "a buffer's layout needs scalar integers", e);
    });
    define(buffer, buffer->name);
  }

  void checkAccess(const Buffer* buffer, Exprs indices) const {
    use(buffer, buffer->name);
    if (indices.size() != buffer->shape.size())
      fail(location_, "'{}' has rank {}, but is given {} indices", buffer->name, buffer->shape.size(), indices.size());
    for (const Expr& index : indices)
      require(index->type.isInteger() && (!index->type.isVector() || &index == &indices.back()), "bad index", index);
  }

  const Function& checkCall(std::string_view name, Exprs args, bool isLaunch) const {
    const Function* callee = functions_.find(name);
    if (callee == nullptr || (isLaunch && !callee->isKernel))
      fail(location_, "there is no {} named '{}'", isLaunch ? "kernel" : "function", name);
    const size_t expected = callee->parameters.size() + (isLaunch ? callee->launchAxes.size() : 0);
    if (args.size() != expected && (isLaunch || args.size() != expected + callee->sizes.size()))
      fail(location_, "'{}' takes {} arguments, but is given {}", name, expected, args.size());
    for (size_t i = 0; i < callee->parameters.size(); ++i)
      require(args[i]->type == callee->parameters[i].var->type, "argument of the wrong type", args[i]);
    return *callee;
  }

  void checkTile(Expr e) {
    require(e->op == Op::Tile, "a tile is needed", e);
    const TileView tile{e};
    require(tile.rank() > 0 && e->args.size() == 3 * tile.rank() + 2, "wrong operand count", e);
    checkAccess(e->buffer, tile.origin());
    require(!e->buffer->type.isVector(), "a tile cannot hold vectors", e);
    for (const Expr arg : e->args) {
      check(arg);
      require(arg->type.isInteger() && !arg->type.isVector(), "a tile's layout needs scalar integers", arg);
    }
  }

  void checkTileOperation(Expr e) {
    require(std::ssize(e->args) == infoOf(e->op).operands, "wrong operand count", e);
    for (const Expr tile : tilesOf(e))
      checkTile(tile);
    const Buffer* written = e->args[0]->buffer;
    checkIsWritable(written);
    if (e->op == Op::TileFill) {
      check(e->args[1]);
      require(e->args[1]->type == written->type, "fill of the wrong type", e);
    }
    const std::string_view fault = faultInOperandTypes(e);
    require(fault.empty(), fault, e);
    for (const auto& [whole, part, times] : sidesThatMustAgree(e)) {
      const std::optional<int64_t> length = constantOf(whole);
      const std::optional<int64_t> partLength = constantOf(part);
      const std::optional<int64_t> count = times != nullptr ? constantOf(times) : 1;
      require(!length || !partLength || !count || *length == saturatingMul(*partLength, *count),
              "the tiles' sides disagree", e);
    }
  }

  void checkIsWritable(const Buffer* buffer) const {
    if (!buffer->contents.empty())
      fail(location_, "'{}' is a constant, and cannot be written", buffer->name);
  }

  void checkTypes(Expr e) const {
    const OpInfo& info = infoOf(e->op);
    require(!e->has(kHasTile), "a tile operation must be a statement of its own", e);
    if (e->buffer != nullptr) {
      const size_t values = e->isAtomic() ? static_cast<size_t>(info.operands) : 0;
      checkAccess(e->buffer, e->args.first(e->args.size() - values));
      for (const Expr value : e->args.last(values))
        require(value->type == e->type, "atomic operand of the wrong type", e);
      return;
    }
    require(info.operands < 0 || e->args.size() == static_cast<size_t>(info.operands), "wrong operand count", e);
    switch (info.family) {
    case OpFamily::Structure:
      if (e->op == Op::Call)
        require(checkCall(e->name, e->args, false).returnType == e->type, "call of the wrong type", e);
      return;
    case OpFamily::Collective:
    case OpFamily::Matrix: return;
    case OpFamily::Image: return require(areImageOperands(e->op, e->args), "operands of the wrong types", e);
    case OpFamily::Conversion:
      return require(e->op == Op::Reinterpret ? e->type.bytes() == e->args[0]->type.bytes()
                                              : e->type.lanes == e->args[0]->type.lanes,
                     "conversion between different sizes", e);
    case OpFamily::Choice:
      return require(e->args[0]->type.isBool() && e->args[1]->type == e->type && e->args[2]->type == e->type,
                     "operand types disagree", e);
    default:
      for (const Expr arg : e->args)
        require(arg->type == e->args[0]->type && acceptsType(info.family, arg->type), "operand types disagree", e);
      require(e->type == resultType(e->op, e->args), "wrong result type", e);
    }
  }

  void check(Expr e) {
    if (e->op == Op::Var)
      return use(e, e->name);
    if (e->op != Op::Let) {
      for (const Expr arg : e->args)
        check(arg);
      return checkTypes(e);
    }
    // An expression may be shared between statements, and its bindings with it.
    for (size_t i = 0; i + 1 < e->args.size(); i += 2) {
      check(e->args[i + 1]);
      isVisible_[e->args[i]] = true;
    }
    check(e->args.back());
    for (size_t i = 0; i + 1 < e->args.size(); i += 2)
      isVisible_[e->args[i]] = false;
  }

  void checkTypes(Stmt s) const {
    switch (s->kind) {
    case StmtKind::Let: return require(s->var()->type == s->value()->type, "binding of the wrong type", s->value());
    case StmtKind::Store: {
      checkAccess(s->buffer, s->indices());
      checkIsWritable(s->buffer);
      const int lanes = s->buffer->type.lanes * (s->indices().empty() ? 1 : s->indices().back()->type.lanes);
      return require(s->value()->type == s->buffer->type.withLanes(lanes), "store of the wrong type", s->value());
    }
    case StmtKind::For:
      return require(s->extent()->type == s->var()->type && s->var()->type.isInteger(), "bad loop extent", s->extent());
    case StmtKind::If:
    case StmtKind::While:
    case StmtKind::Assert:
    case StmtKind::Assume:
    case StmtKind::Block: return require(s->condition()->type == kBool, "a condition needs a bool", s->condition());
    case StmtKind::Return:
      if ((s->exprs.empty() ? kVoid : s->value()->type) != function_.returnType)
        fail(location_, "'{}' must return {}", function_.name, function_.returnType.name());
      return;
    case StmtKind::Alloc:
      if (!s->buffer->strides.empty() && !isPadded(s->buffer))
        fail(location_, "'{}' is allocated with strides that are not padding", s->buffer->name);
      return;
    case StmtKind::Launch: checkCall(s->text, s->exprs, true); return;
    default: return;
    }
  }

  void checkAllreduce(AllreduceView view) {
    for (const Expr e : view.node->exprs.first(2 * view.count()))
      check(e);
    const size_t mark = scope_.size();
    for (const Expr operand : view.node->vars.subspan(view.count()))
      define(operand, operand->name);
    for (const Expr e : view.combiners())
      check(e);
    leave(mark);
    for (size_t i = 0; i < view.node->exprs.size(); ++i)
      require(view.node->exprs[i]->type == view.node->vars[i % view.count()]->type, "reduction of the wrong type",
              view.node->exprs[i]);
    for (const Expr result : resultsOf(view.node))
      define(result, result->name);
  }

  void check(Stmt s) {
    if (s->location.line != 0)
      location_ = s->location;
    if (s->kind == StmtKind::Allreduce)
      return checkAllreduce({s});
    if (isTileOperation(s))
      return checkTileOperation(s->value());
    for (const Expr e : s->exprs)
      check(e);
    checkTypes(s);
    if (s->kind == StmtKind::Alloc)
      define(s->buffer->data, s->buffer->name);
    if (s->declaresBuffer())
      declare(s->buffer);
    const size_t outer = scope_.size();
    for (const Expr var : s->vars)
      define(var, var->name);
    for (const Stmt child : s->children) {
      const size_t mark = scope_.size();
      check(child);
      if (s->kind != StmtKind::Seq)
        leave(mark);
    }
    if (!s->children.empty())
      leave(outer);
  }

  const Function& function_;
  const FunctionTable& functions_;
  Location location_;
  std::unordered_map<const void*, bool> isVisible_;
  std::vector<const void*> scope_;
};

} // namespace

void verify(const Module& module) {
  const FunctionTable functions(module);
  for (const Function& function : module.functions) {
    if (functions.find(function.name) != &function)
      fail(function.location, "the function '{}' is defined twice", function.name);
    FunctionVerifier(function, functions).run();
  }
}

} // namespace tirc
