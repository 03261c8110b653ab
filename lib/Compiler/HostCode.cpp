#include "Compiler/HostCode.h"

#include "IR/PointerUse.h"
#include "IR/Walk.h"

namespace tirc {
namespace {

using Kind = HostStep::Kind;
using KernelNumbers = std::unordered_map<std::string_view, std::pair<uint32_t, const Function*>>;

/// Parameters and sizes take the first slots, in order, so they get the same ones at every stage.
class HostTranslator {
public:
  explicit HostTranslator(const Function& function) {
    for (const Parameter& parameter : function.parameters)
      define(parameter.var);
    for (const Expr size : function.sizes)
      define(size);
  }

  Signature signature(const Function& function, const std::vector<PointerUse>& uses) {
    Signature result{.name = function.globalSymbol.empty() ? function.name : function.globalSymbol,
                     .noAlias = function.noAlias};
    where_ = function.location;
    for (size_t i = 0; i < function.parameters.size(); ++i)
      result.parameters.push_back(describe(function.parameters[i], uses[i]));
    for (const Expr size : function.sizes)
      result.sizes.push_back(describe({size}, {}));
    countSlots(result);
    return result;
  }

  void countSlots(Signature& signature) const {
    signature.scalarSlots = scalarSlots_;
    signature.bufferSlots = bufferSlots_;
  }

  std::vector<HostStep> translate(Stmt body, const KernelNumbers& kernels) {
    std::vector<HostStep> steps;
    for (const Stmt s : statementsOf(body)) {
      where_ = s->location;
      if (s->kind == StmtKind::View || s->kind == StmtKind::Assume || s->kind == StmtKind::Barrier)
        continue;
      HostStep step = s->kind == StmtKind::Launch ? launch(s, kernels) : stepFor(s);
      step.location = s->location;
      if (!s->children.empty())
        step.body = translate(s->children[0], kernels);
      if (s->kind == StmtKind::If)
        step.otherwise = translate(s->elseCase(), kernels);
      steps.push_back(std::move(step));
    }
    return steps;
  }

private:
  uint32_t define(Expr var) { return slots_[var] = (var->type.isHandle() ? bufferSlots_ : scalarSlots_)++; }

  EntryParameter describe(const Parameter& parameter, const PointerUse& use) {
    const Buffer* buffer = parameter.buffer;
    EntryParameter result{std::string(buffer != nullptr ? buffer->name : parameter.var->name), parameter.var->type,
                          slots_.at(parameter.var)};
    if (!parameter.var->type.isHandle())
      return result;
    result.isTensor = true;
    result.type = (buffer != nullptr ? buffer->type : use.type).element();
    result.isRead = use.reads;
    result.isWritten = use.writes;
    if (buffer == nullptr) {
      result.leastElements = use.type.isVoid() ? 0 : use.leastBytes / result.type.bytes();
      return result;
    }
    result.shape = translate(buffer->shape);
    if (buffer->type.isVector())
      result.shape->push_back({Op::Const, kInt32, buffer->type.lanes});
    return result;
  }

  HostExpr translate(Expr e) {
    const bool isSupported = e->isLeaf() || e->op == Op::Load || isComputable(e->op);
    if (!isSupported || !e->type.isNumeric() || e->type.isVector())
      fail(where_, "'{}' on {} cannot run on the host; put it under a thread binding", infoOf(e->op).name,
           e->type.name());
    if (e->op == Op::Load)
      return {e->op, e->type, slots_.at(e->buffer->data), {indexOf(e->args)}};
    return {e->op, e->type, e->op == Op::Var ? slots_.at(e) : e->bits, translate(e->args)};
  }

  std::vector<HostExpr> translate(Exprs exprs) {
    std::vector<HostExpr> result;
    result.reserve(exprs.size());
    for (const Expr e : exprs)
      result.push_back(translate(e));
    return result;
  }

  HostExpr indexOf(Exprs indices) { return indices.empty() ? HostExpr{Op::Const, kInt32, 0} : translate(indices[0]); }

  HostStep stepFor(Stmt s) {
    if (s->kind == StmtKind::Alloc) {
      const HostExpr count = s->buffer->shape.empty() ? HostExpr{Op::Const, kInt32, 1} : translate(s->buffer->shape[0]);
      return {.kind = Kind::Allocate,
              .slot = define(s->buffer->data),
              .type = s->buffer->type,
              .text = std::string(s->buffer->name),
              .exprs = {count}};
    }
    if (s->kind == StmtKind::Store)
      return {.kind = Kind::Store,
              .slot = slots_.at(s->buffer->data),
              .exprs = {indexOf(s->indices()), translate(s->value())}};
    HostStep step{.text = std::string(s->text), .exprs = translate(s->exprs)};
    step.slot = s->vars.empty() ? 0 : define(s->var());
    switch (s->kind) {
    case StmtKind::Let: step.kind = Kind::Let; break;
    case StmtKind::If: step.kind = Kind::If; break;
    case StmtKind::For: step.kind = Kind::For; break;
    case StmtKind::While: step.kind = Kind::While; break;
    case StmtKind::Break: step.kind = Kind::Break; break;
    case StmtKind::Continue: step.kind = Kind::Continue; break;
    case StmtKind::Return: step.kind = Kind::Return; break;
    case StmtKind::Assert: step.kind = Kind::Assert; break;
    default: fail(s->location, "this statement cannot run on the host; put it under a thread binding");
    }
    return step;
  }

  HostStep launch(Stmt s, const KernelNumbers& kernels) {
    const auto [number, kernel] = kernels.at(s->text);
    HostStep step{.kind = Kind::Launch, .slot = number};
    const size_t count = kernel->parameters.size();
    for (const Expr argument : s->exprs.first(count)) {
      if (argument->type.isHandle())
        step.buffers.push_back(slots_.at(argument));
      else
        step.exprs.push_back(translate(argument));
    }
    for (const Axis axis : kBlockAxes) {
      const auto position =
          static_cast<size_t>(std::ranges::find(kernel->launchAxes, axis) - kernel->launchAxes.begin());
      step.exprs.push_back(position < kernel->launchAxes.size() ? translate(s->exprs[count + position])
                                                                : HostExpr{Op::Const, kInt32, 1});
    }
    return step;
  }

  VarMap<uint32_t> slots_;
  uint32_t scalarSlots_ = 0;
  uint32_t bufferSlots_ = 0;
  Location where_;
};

} // namespace

Signature signatureOf(const Module& module, const Function& function) {
  return HostTranslator(function).signature(function, findPointerUses(module).at(function.name));
}

std::vector<Entry> translateHostCode(const Module& source, const Module& lowered) {
  KernelNumbers kernels;
  for (const Function& function : lowered.functions)
    if (function.isKernel)
      kernels.try_emplace(function.name, static_cast<uint32_t>(kernels.size()), &function);
  const FunctionTable originals(source);
  const auto uses = findPointerUses(source);
  std::vector<Entry> entries;
  for (const Function& function : lowered.functions) {
    if (function.isKernel)
      continue;
    const Function& original = originals.at(function.name);
    HostTranslator translator(function);
    entries.push_back({HostTranslator(original).signature(original, uses.at(original.name)),
                       translator.translate(function.body, kernels)});
    translator.countSlots(entries.back().signature);
    entries.back().signature.noAlias = function.noAlias;
    entries.back().isForHost = original.side == Side::Host && !function.body->has(kHasLaunch);
  }
  return entries;
}

} // namespace tirc
