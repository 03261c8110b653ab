#include "CodeGen/Spirv/Emit.h"

#include "CodeGen/Spirv/Images.h"
#include "CodeGen/Spirv/Interface.h"
#include "CodeGen/Spirv/Matrices.h"
#include "CodeGen/Spirv/Memory.h"
#include "CodeGen/Spirv/Operations.h"
#include "CodeGen/Spirv/Registers.h"
#include "IR/ExprTable.h"
#include "IR/Image.h"
#include "IR/Kernel.h"

namespace tirc::spirv {
namespace {

using enum spv::Op;

class KernelEmitter {
public:
  /// `files` has the name of each of the source's files, or is empty for no debug information.
  KernelEmitter(ModuleBuilder& module, const Function& kernel, KernelInterface& interface, std::span<const Id> files,
                bool isFastMath)
      : code_(module, !isFastMath), memory_(code_, kernel, interface, !files.empty()),
        images_(code_, kernel, interface, !files.empty()), matrices_(code_, memory_, kernel.body),
        registers_(code_, files.empty() ? kernel.body : nullptr), files_(files) {
    for (const auto& [var, value] : memory_.loadScalars())
      values_[var] = value;
    const KernelNest nest(kernel);
    bindAxes(nest, kernel.subgroupSize);
    emit(nest.body);
    const KernelNeeds needs = code_.finish(interface.name, interface.workgroup);
    interface.features = needs.features;
    interface.floatControls = needs.floatControls;
  }

private:
  Value withWord(spv::Op op, Value value, int64_t constant) {
    return code_.emit(op, kUInt32, value.id, code_.module.word(static_cast<uint32_t>(constant)));
  }

  /// Vulkan does not promise which threads a subgroup has, so a kernel that cares numbers its threads by subgroup.
  Value threadIndexBySubgroup(int64_t threads, int64_t subgroupSize) {
    const Value lane = code_.readBuiltIn(spv::BuiltIn::SubgroupLocalInvocationId);
    if (threads <= subgroupSize)
      return lane;
    return code_.emit(OpIAdd, kUInt32, withWord(OpIMul, code_.readBuiltIn(spv::BuiltIn::SubgroupId), subgroupSize).id,
                      lane.id);
  }

  void bindAxes(const KernelNest& nest, int64_t subgroupSize) {
    Value rest = subgroupSize != 0 ? threadIndexBySubgroup(nest.threadCount(), subgroupSize) : Value{};
    int64_t threadsLeft = nest.threadCount();
    for (uint32_t i = 0; i < 3; ++i) {
      if (const Expr var = nest.var(kBlockAxes[i]))
        values_[var] = emitCast(code_, code_.readBuiltIn(spv::BuiltIn::WorkgroupId, i), var->type);
      const Expr var = nest.var(kThreadAxes[i]);
      if (var == nullptr)
        continue;
      const int64_t size = nest.size(kThreadAxes[i]);
      Value index = subgroupSize == 0 ? code_.readBuiltIn(spv::BuiltIn::LocalInvocationId, i) : rest;
      if (subgroupSize != 0 && (size == 1 || threadsLeft > size)) {
        index = withWord(OpUMod, rest, size);
        rest = withWord(OpUDiv, rest, size);
      }
      threadsLeft /= size;
      values_[var] = emitCast(code_, index, var->type);
    }
  }

  Id pointerTo(const Buffer* buffer, Exprs indices) {
    // Unrolling can leave a negative constant in an access that never runs, and SPIR-V forbids even that.
    const bool isFirst = indices.empty() || (indices[0]->op == Op::Const && indices[0]->scalar().asInt() < 0);
    if (const int lanes = memory_.lanesAround(buffer); lanes > 1 && !isFirst && indices[0]->op == Op::Add) {
      // A driver cannot see that adding whole vectors leaves the lane as it was, and would keep an address for each.
      const Expr sum = indices[0];
      if (const int64_t added = constantOf(sum->args[1]).value_or(1); added % lanes == 0)
        return memory_.pointerToLane(buffer, emit(sum->args[0]), added / lanes);
    }
    const Value index = isFirst ? Value{} : emit(indices[0]);
    return memory_.pointerTo(buffer, isFirst ? nullptr : &index);
  }

  /// A device that can only store a small type has no constants of it.
  Value emitStored(Expr e) {
    if (e->op != Op::Const || e->type.bits >= 32 || e->type.isBool())
      return emit(e);
    return emitCast(code_, code_.module.constant(convert(e->scalar(), {e->type.kind, 32})), e->type);
  }

  Value emitGuarded(Expr e) {
    const Value condition = emit(e->args[0]);
    const auto arm = [&](size_t i) {
      return [this, e, i] {
        ++guards_;
        const Value value = emit(e->args[i]);
        --guards_;
        return value;
      };
    };
    const auto same = [&] { return condition; };
    if (e->op == Op::IfThenElse)
      return code_.choose(condition, arm(1), arm(2));
    return e->op == Op::And ? code_.choose(condition, arm(1), same) : code_.choose(condition, same, arm(1));
  }

  Value emit(Expr e) {
    if (e->op == Op::Var)
      return values_.at(e);
    if (e->type.element() == kFloat16 && (e->op == Op::Const || e->op == Op::Lane || e->op == Op::IfThenElse))
      code_.module.require(Feature::Float16);
    if (e->op == Op::Const)
      return code_.module.constant(e->scalar());
    if (e->op == Op::Lane)
      return code_.emit(OpCompositeExtract, e->type, emit(e->args[0]).id, e->args[1]->bits);
    if (isImageAccess(e->op))
      return images_.emit(e, [this](Expr operand) { return emit(operand); });
    if (isGuardedOperand(e, 1) && !(e->args[1]->isSpeculatable() && e->args.back()->isSpeculatable()))
      return emitGuarded(e);
    if (e->op == Op::Load && registers_.holds(e->buffer))
      return registers_.load(e->buffer, e->args, guards_ != 0);
    if (e->op == Op::Mul && e->type.isFloat() && e->args[1]->op == Op::Const && e->args[1]->scalar().asFloat() == -1)
      return emitNegation(code_, emit(e->args[0]));
    const Id pointer = e->buffer != nullptr ? pointerTo(e->buffer, e->indices()) : 0;
    if (e->op == Op::Load) {
      const Value loaded = code_.emit(OpLoad, e->type, pointer);
      memory_.markAccess(e->buffer);
      return loaded;
    }
    const spv::Scope device = code_.module.usesVulkanMemoryModel ? spv::Scope::QueueFamily : spv::Scope::Device;
    std::array<Value, 4> operands;
    const Exprs args = e->args.subspan(e->buffer != nullptr ? e->indices().size() : 0);
    if (args.size() > operands.size() || e->type.isHandle())
      internalError(fmt::format("'{}' was not lowered", infoOf(e->op).name));
    for (size_t i = 0; i < args.size(); ++i)
      operands[i] = emit(args[i]);
    if (e->isAtomic())
      return emitAtomic(code_, e->op, pointer, e->buffer->scope == Scope::Shared ? spv::Scope::Workgroup : device,
                        std::span(operands).first(args.size()));
    return emitOperation(code_, e->op, e->type, std::span(operands).first(args.size()));
  }

  /// The last thing in a stretch of straight code.
  Value emitBeforeBranch(Expr e) {
    const Value value = emit(e);
    registers_.spill();
    return value;
  }

  void emitBody(Stmt body) {
    emit(body);
    registers_.spill();
  }

  void emit(Stmt s) {
    if (!code_.isReachable())
      return;
    if (s->location.file < files_.size() && s->location.line != 0 && !s->exprs.empty())
      code_.emitVoid(OpLine, files_[s->location.file], s->location.line, s->location.column);
    const auto later = [this](Stmt body) { return [this, body] { emitBody(body); }; };
    if (s->kind == StmtKind::While || s->kind == StmtKind::Break || s->kind == StmtKind::Continue ||
        s->kind == StmtKind::Return)
      registers_.spill();
    switch (s->kind) {
    case StmtKind::Seq:
      for (const Stmt child : s->children)
        emit(child);
      break;
    case StmtKind::Let: values_[s->var()] = emit(s->value()); break;
    case StmtKind::Evaluate:
      if (familyOf(s->value()->op) == OpFamily::Matrix)
        matrices_.emit(s->value(), [this](Expr e) { return emit(e); });
      else
        emit(s->value());
      break;
    case StmtKind::Alloc:
      if (!registers_.holds(s->buffer) && !matrices_.allocate(s->buffer))
        memory_.allocate(s->buffer);
      break;
    case StmtKind::Store: {
      if (registers_.holds(s->buffer)) {
        registers_.store(s->buffer, s->indices(), emitStored(s->value()));
        break;
      }

      const Id pointer = pointerTo(s->buffer, s->indices());
      code_.emitVoid(OpStore, pointer, emitStored(s->value()).id);
      memory_.markAccess(s->buffer);
      break;
    }
    case StmtKind::If:
      code_.branch(emitBeforeBranch(s->condition()), later(s->thenCase()),
                   s->elseCase()->isEmpty() ? FunctionBuilder::Code() : later(s->elseCase()));
      break;
    case StmtKind::For:
      code_.countedLoop(emitBeforeBranch(s->extent()), [&](Value counter) {
        values_[s->var()] = counter;
        emitBody(s->body());
      });
      break;
    case StmtKind::While: code_.whileLoop([&] { return emitBeforeBranch(s->condition()); }, later(s->body())); break;
    case StmtKind::Break: code_.breakLoop(); break;
    case StmtKind::Continue: code_.continueLoop(); break;
    case StmtKind::Return: code_.returnFromKernel(); break;
    case StmtKind::Barrier:
      code_.barrier(s->barrier == BarrierScope::Subgroup ? spv::Scope::Subgroup : spv::Scope::Workgroup,
                    memory_.barriersOrderBuffers());
      break;
    case StmtKind::View:
    case StmtKind::Assume: break;
    default: internalError("a statement was not lowered", s->location);
    }
  }

  FunctionBuilder code_;
  KernelMemory memory_;
  KernelImages images_;
  KernelMatrices matrices_;
  Registers registers_;
  ExprTable<Value> values_;
  int guards_ = 0; ///< Around the expression being emitted.
  std::span<const Id> files_;
};

} // namespace

Program emitKernels(const Module& module, const Target& target, bool withDebugInfo, bool isFastMath) {
  ModuleBuilder builder(
      std::ranges::any_of(module.functions, [](const Function& function) { return function.body->has(kHasMatrix); }),
      target.floatControls);
  std::vector<Id> files;
  for (uint32_t file = 0; withDebugInfo && file <= module.source->imports.size(); ++file)
    files.push_back(builder.string(module.source->fileOf({.file = file}).name));
  Program program;
  for (const Function& function : module.functions) {
    if (!function.isKernel)
      continue;
    KernelInterface& interface = program.plan.kernels.emplace_back(layOutInterface(function, target));
    const KernelEmitter emitted(builder, function, interface, files, isFastMath);
    for (const Feature feature : interface.features.list())
      if (!target.has(feature))
        fail(function.location, "this kernel needs the feature '{}', which the target '{}' lacks", nameOf(feature),
             target.name);
  }
  // Vulkan accepts no module without an entry point.
  if (program.plan.kernels.empty())
    FunctionBuilder(builder).finish("tirc_no_kernel", {1, 1, 1});
  program.code = builder.finish();
  return program;
}

} // namespace tirc::spirv
