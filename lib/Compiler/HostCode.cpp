#include "Compiler/HostCode.h"

#include "IR/Graph.h"
#include "IR/PointerUse.h"
#include "IR/Walk.h"

namespace tirc {
namespace {

using Kind = HostStep::Kind;
/// Kernels and entries are numbered apart.
using Numbers = std::unordered_map<std::string_view, std::pair<uint32_t, const Function*>>;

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
                     .noAlias = function.noAlias,
                     .isMarkedNoAlias = function.noAlias && !function.isGraph};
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

  std::vector<HostStep> translate(Stmt body, const Numbers& numbers, ConstantPool& constants) {
    std::vector<HostStep> steps;
    for (const Stmt s : statementsOf(body)) {
      where_ = s->location;
      if (s->kind == StmtKind::View || s->kind == StmtKind::Assume || s->kind == StmtKind::Barrier)
        continue;
      HostStep step = s->kind == StmtKind::Launch ? launch(s, numbers)
                      : callIn(s) != nullptr      ? call(callIn(s), numbers)
                                                  : stepFor(s);
      if (s->kind == StmtKind::Alloc && !s->buffer->contents.empty()) {
        step.kind = Kind::Constant;
        step.exprs.push_back({Op::Const, kInt64, constants.add(s->buffer->contents)});
      }
      step.location = s->location;
      if (step.isPrepared)
        markResults(step, steps);
      if (!s->children.empty())
        step.body = translate(s->children[0], numbers, constants);
      if (s->kind == StmtKind::If)
        step.otherwise = translate(s->elseCase(), numbers, constants);
      steps.push_back(std::move(step));
    }
    return steps;
  }

private:
  /// Of what is allocated ahead of a preparation, it is passed only its results.
  static void markResults(const HostStep& preparation, std::span<HostStep> earlier) {
    for (HostStep& step : earlier)
      step.isPrepared |= step.kind == Kind::Allocate && std::ranges::count(preparation.buffers, step.slot) != 0;
  }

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
    result.isResult = parameter.isResult;
    result.format = parameter.format;
    result.isWeight = parameter.isWeight && !use.writes;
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
    if (s->has(kHasPrint) && s->kind == StmtKind::Evaluate)
      return {.kind = Kind::Print, .text = std::string(s->value()->name), .exprs = translate(s->value()->args)};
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

  HostStep passing(Kind kind, uint32_t number, Exprs arguments) {
    HostStep step{.kind = kind, .slot = number};
    for (const Expr argument : arguments) {
      if (argument->type.isHandle() && argument->op == Op::Var)
        step.buffers.push_back(slots_.at(argument));
      else
        step.exprs.push_back(translate(argument));
    }
    return step;
  }

  HostStep call(Expr e, const Numbers& numbers) {
    const auto [number, callee] = numbers.at(e->name);
    if (e->args.size() != callee->parameters.size() + callee->sizes.size())
      fail(where_, "this call does not say what the sizes of '{}' are", callee->name);
    HostStep step = passing(Kind::Call, number, e->args);
    step.isPrepared = callee->isPreparation;
    return step;
  }

  HostStep launch(Stmt s, const Numbers& numbers) {
    const auto [number, kernel] = numbers.at(s->text);
    const size_t count = kernel->parameters.size();
    HostStep step = passing(Kind::Launch, number, s->exprs.first(count));
    for (const Axis axis : kBlockAxes) {
      const auto position =
          static_cast<size_t>(std::ranges::find(kernel->launchAxes, axis) - kernel->launchAxes.begin());
      step.exprs.push_back(position < kernel->launchAxes.size() ? translate(s->exprs[count + position])
                                                                : HostExpr{Op::Const, kInt32, 1});
    }
    // Only launch-indirectly leaves loads here.
    step.isIndirect = loadsGroups(step);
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

size_t ConstantPool::add(std::string_view contents) {
  const auto [found, isNew] = starts_.try_emplace(contents, bytes.size());
  if (isNew)
    bytes.append(contents).append((kConstantAlignment - contents.size() % kConstantAlignment) % kConstantAlignment, 0);
  return found->second;
}

std::vector<Entry> translateHostCode(const Module& source, const Module& lowered, ConstantPool& constants) {
  Numbers numbers;
  std::unordered_set<std::string_view> called;
  for (std::array<uint32_t, 2> counts{}; const Function& function : lowered.functions) {
    numbers.try_emplace(function.name, counts[function.isKernel ? 1 : 0]++, &function);
    forEachCallee(function.body, [&](std::string_view name, Stmt) { called.insert(name); });
  }
  const FunctionTable originals(source);
  const auto uses = findPointerUses(source);
  std::vector<Entry> entries;
  for (const Function& function : lowered.functions) {
    if (function.isKernel)
      continue;
    Entry& entry = entries.emplace_back();
    const Function* original = originals.find(function.name);
    entry.isInternal = function.globalSymbol.empty() && called.contains(function.name);
    entry.signature =
        original != nullptr
            ? HostTranslator(*original).signature(*original, uses.at(original->name))
            : HostTranslator(function).signature(function, std::vector<PointerUse>(function.parameters.size()));
    HostTranslator translator(function);
    entry.body = translator.translate(function.body, numbers, constants);
    translator.countSlots(entry.signature);
    entry.signature.noAlias = function.noAlias;
    for (size_t i = 0; i < function.parameters.size() && function.noAlias; ++i)
      entry.signature.parameters[i].mayOverwrite = function.parameters[i].mayOverwrite;
    entry.external = function.external;
    entry.isForHost = function.external.empty() && !function.isPreparation &&
                      (called.contains(function.name) ||
                       (original != nullptr && original->side == Side::Host && !function.body->has(kHasLaunch)));
  }
  return entries;
}

} // namespace tirc
