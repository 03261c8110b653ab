#include "CodeGen/Spirv/Operations.h"

#include "Support/Diagnostic.h"

#include <spirv/unified1/GLSL.std.450.h>

#include <algorithm>

namespace tirc::spirv {
namespace {

using enum spv::Op;

/// An instruction for each kind of first operand.
template <typename Code> struct Row {
  Op op;
  Code forSigned{};
  Code forUnsigned{};
  Code forFloat{};
  Code forBool{};
};

constexpr auto kCore = std::to_array<Row<spv::Op>>({
    {Op::Add, OpIAdd, OpIAdd, OpFAdd},
    {Op::Sub, OpISub, OpISub, OpFSub},
    {Op::Mul, OpIMul, OpIMul, OpFMul},
    {Op::Div, OpSDiv, OpUDiv, OpFDiv},
    {Op::Mod, OpNop, OpUMod},
    {Op::BitAnd, OpBitwiseAnd, OpBitwiseAnd},
    {Op::BitOr, OpBitwiseOr, OpBitwiseOr},
    {Op::BitXor, OpBitwiseXor, OpBitwiseXor},
    {Op::BitNot, OpNot, OpNot},
    {Op::Shl, OpShiftLeftLogical, OpShiftLeftLogical},
    {Op::Shr, OpShiftRightArithmetic, OpShiftRightLogical},
    {Op::Popcount, OpBitCount, OpBitCount},
    {Op::Eq, OpIEqual, OpIEqual, OpFOrdEqual, OpLogicalEqual},
    {Op::Ne, OpINotEqual, OpINotEqual, OpFOrdNotEqual, OpLogicalNotEqual},
    {Op::Lt, OpSLessThan, OpULessThan, OpFOrdLessThan},
    {Op::Le, OpSLessThanEqual, OpULessThanEqual, OpFOrdLessThanEqual},
    {.op = Op::And, .forBool = OpLogicalAnd},
    {.op = Op::Or, .forBool = OpLogicalOr},
    {.op = Op::Not, .forBool = OpLogicalNot},
    {.op = Op::Select, .forBool = OpSelect},
    {.op = Op::IfThenElse, .forBool = OpSelect},
    {Op::Reinterpret, OpBitcast, OpBitcast, OpBitcast},
    {Op::Vector, OpCompositeConstruct, OpCompositeConstruct, OpCompositeConstruct},
    {.op = Op::PreciseAdd, .forFloat = OpFAdd},
    {.op = Op::PreciseSub, .forFloat = OpFSub},
    {.op = Op::PreciseMul, .forFloat = OpFMul},
});

constexpr auto kExtended = std::to_array<Row<GLSLstd450>>({
    {Op::Min, GLSLstd450SMin, GLSLstd450UMin},
    {Op::Max, GLSLstd450SMax, GLSLstd450UMax},
    {Op::Abs, GLSLstd450SAbs, GLSLstd450Bad, GLSLstd450FAbs},
    {.op = Op::Floor, .forFloat = GLSLstd450Floor},
    {.op = Op::Ceil, .forFloat = GLSLstd450Ceil},
    {.op = Op::Trunc, .forFloat = GLSLstd450Trunc},
    {.op = Op::Round, .forFloat = GLSLstd450RoundEven},
    {.op = Op::Fma, .forFloat = GLSLstd450Fma},
    {.op = Op::NativeSqrt, .forFloat = GLSLstd450Sqrt},
    {.op = Op::NativeRsqrt, .forFloat = GLSLstd450InverseSqrt},
    {.op = Op::NativeExp2, .forFloat = GLSLstd450Exp2},
    {.op = Op::NativeLog2, .forFloat = GLSLstd450Log2},
    {.op = Op::NativeSin, .forFloat = GLSLstd450Sin},
    {.op = Op::NativeCos, .forFloat = GLSLstd450Cos},
});

constexpr auto kAcrossSubgroup = std::to_array<Row<spv::Op>>({
    {Op::SubgroupAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd, OpGroupNonUniformFAdd},
    {Op::SubgroupInclusiveAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd, OpGroupNonUniformFAdd},
    {Op::SubgroupExclusiveAdd, OpGroupNonUniformIAdd, OpGroupNonUniformIAdd, OpGroupNonUniformFAdd},
    {Op::SubgroupMul, OpGroupNonUniformIMul, OpGroupNonUniformIMul, OpGroupNonUniformFMul},
    {Op::SubgroupMin, OpGroupNonUniformSMin, OpGroupNonUniformUMin, OpGroupNonUniformFMin},
    {Op::SubgroupMax, OpGroupNonUniformSMax, OpGroupNonUniformUMax, OpGroupNonUniformFMax},
});

constexpr auto kAtomics = std::to_array<Row<spv::Op>>({
    {Op::AtomicAdd, OpAtomicIAdd, OpAtomicIAdd, OpAtomicFAddEXT},
    {Op::AtomicMin, OpAtomicSMin, OpAtomicUMin},
    {Op::AtomicMax, OpAtomicSMax, OpAtomicUMax},
    {Op::AtomicAnd, OpAtomicAnd, OpAtomicAnd},
    {Op::AtomicOr, OpAtomicOr, OpAtomicOr},
    {Op::AtomicXor, OpAtomicXor, OpAtomicXor},
    {Op::AtomicExchange, OpAtomicExchange, OpAtomicExchange},
});

/// Zero if there is none.
template <typename Code, size_t N> Code lookUp(const std::array<Row<Code>, N>& table, Op op, DataType type) {
  const auto row = std::ranges::find(table, op, &Row<Code>::op);
  if (row == table.end())
    return {};
  if (type.isInteger())
    return type.isSigned() ? row->forSigned : row->forUnsigned;
  return type.isBool() ? row->forBool : row->forFloat;
}

[[noreturn]] void unlowered(Op op, DataType type) {
  internalError(fmt::format("'{}' on {} was not lowered", infoOf(op).name, type.name()));
}

Value extended(FunctionBuilder& code, GLSLstd450 instruction, DataType type, std::initializer_list<Value> operands) {
  return code.emitList(OpExtInst, type, operands, code.module.glslInstructions(), instruction);
}

/// Marks a float operation that the driver must do as it stands.
Value keepRounding(FunctionBuilder& code, Op op, Value result) {
  const bool isPrecise = op == Op::PreciseAdd || op == Op::PreciseSub || op == Op::PreciseMul;
  const bool rounds =
      op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Div || op == Op::Fma || op == Op::Cast;
  if (isPrecise || (rounds && result.type.isFloat() && code.roundsAsWritten))
    code.module.decorate(result.id, spv::Decoration::NoContraction);
  return result;
}

spv::GroupOperation groupOperationOf(Op op) {
  switch (op) {
  case Op::SubgroupInclusiveAdd: return spv::GroupOperation::InclusiveScan;
  case Op::SubgroupExclusiveAdd: return spv::GroupOperation::ExclusiveScan;
  default: return spv::GroupOperation::Reduce;
  }
}

Value emitCollective(FunctionBuilder& code, Op op, DataType type, std::span<const Value> operands) {
  if (op == Op::SubgroupId || op == Op::SubgroupCount)
    return emitCast(
        code, code.readBuiltIn(op == Op::SubgroupId ? spv::BuiltIn::SubgroupId : spv::BuiltIn::NumSubgroups), type);
  if (op == Op::SubgroupLane)
    return emitCast(code, code.readBuiltIn(spv::BuiltIn::SubgroupLocalInvocationId), type);
  code.module.requireSubgroups();
  const Id scope = code.module.word(static_cast<uint32_t>(spv::Scope::Subgroup));
  if (op == Op::SubgroupElect)
    return code.emit(OpGroupNonUniformElect, type, scope);
  if (op == Op::SubgroupBallot) {
    code.module.require(Feature::SubgroupBallot);
    const Value votes = code.emit(OpGroupNonUniformBallot, type.withLanes(kBallotWords), scope, operands[0].id);
    return code.emit(OpVectorExtractDynamic, type, votes.id, operands[1].id);
  }
  code.module.require(op == Op::SubgroupShuffle ? Feature::SubgroupShuffle : Feature::SubgroupArithmetic);
  if (op == Op::SubgroupShuffle)
    return code.emit(OpGroupNonUniformShuffle, type, scope, operands[0].id, emitCast(code, operands[1], kUInt32).id);
  const spv::Op instruction = lookUp(kAcrossSubgroup, op, type);
  if (instruction == OpNop)
    unlowered(op, type);
  return code.emit(instruction, type, scope, groupOperationOf(op), operands[0].id);
}

/// Those that take more than one instruction.
Value emitSequence(FunctionBuilder& code, Op op, DataType type, std::span<const Value> operands) {
  const Value x = operands[0];
  const DataType pair = kFloat32.withLanes(2);
  switch (op) {
  case Op::Min:
    return code.emit(OpSelect, type, code.emit(OpFOrdLessThan, kBool, x.id, operands[1].id).id, x.id, operands[1].id);
  case Op::Max:
    return code.emit(OpSelect, type, code.emit(OpFOrdGreaterThan, kBool, x.id, operands[1].id).id, x.id,
                     operands[1].id);
  case Op::Abs: return x;
  case Op::Lt: return code.emit(OpLogicalAnd, type, code.emit(OpLogicalNot, type, x.id).id, operands[1].id);
  case Op::Le: return code.emit(OpLogicalOr, type, code.emit(OpLogicalNot, type, x.id).id, operands[1].id);
  case Op::MulHi: {
    const Id halves = code.emitWithType(type.isSigned() ? OpSMulExtended : OpUMulExtended, code.module.pairType(type),
                                        x.id, operands[1].id);
    return code.emit(OpCompositeExtract, type, halves, 1);
  }
  case Op::Clz: {
    const Value highest = extended(code, GLSLstd450FindUMsb, type, {x});
    return code.emit(OpISub, type, code.module.word(31), highest.id);
  }
  case Op::ByteDot:
    code.module.require(Feature::IntegerDot);
    return code.emit(type.isSigned() ? OpSDotKHR : OpUDotKHR, type, x.id, operands[1].id,
                     spv::PackedVectorFormat::PackedVectorFormat4x8BitKHR);
  case Op::MixedByteDot: // The instruction takes the signed bytes first.
    code.module.require(Feature::IntegerDot);
    return code.emit(OpSUDotKHR, type, operands[1].id, x.id, spv::PackedVectorFormat::PackedVectorFormat4x8BitKHR);
  case Op::PackHalf: {
    const Value both = code.emit(OpCompositeConstruct, pair, x.id, code.module.constant({kFloat32}).id);
    return extended(code, GLSLstd450PackHalf2x16, type, {both});
  }
  case Op::UnpackHalf:
    return code.emit(OpCompositeExtract, type, extended(code, GLSLstd450UnpackHalf2x16, pair, {x}).id, 0);
  default: unlowered(op, x.type);
  }
}

} // namespace

Value emitCast(FunctionBuilder& code, Value value, DataType to) {
  const DataType from = value.type;
  if (from == to)
    return value;
  if ((from == kFloat16 && !to.isFloat()) || (to == kFloat16 && !from.isFloat()))
    code.module.require(Feature::Float16);
  if (from.isBool() && to.isInteger() && to.bits < 32)
    return emitCast(code, emitCast(code, value, kUInt32), to);
  if (from.isInteger() && from.bits < 32 && (!to.isInteger() || to.bits < 32))
    return emitCast(code, emitCast(code, value, {from.kind, 32}), to);
  if (from.isBool()) {
    const Value one = code.module.constant(Scalar::ofInt(to, 1));
    return code.emit(OpSelect, to, value.id, one.id, code.module.constant({to}).id);
  }
  if (to.isBool())
    return code.emit(from.isFloat() ? OpFUnordNotEqual : OpINotEqual, to, value.id, code.module.constant({from}).id);
  if (from.isFloat() && to.isFloat())
    return keepRounding(code, Op::Cast, code.emit(OpFConvert, to, value.id));
  if (from.isFloat())
    return code.emit(to.isSigned() ? OpConvertFToS : OpConvertFToU, to, value.id);
  if (to.isFloat())
    return keepRounding(code, Op::Cast, code.emit(from.isSigned() ? OpConvertSToF : OpConvertUToF, to, value.id));
  if (from.bits == to.bits)
    return code.emit(OpBitcast, to, value.id);
  if (from.isSigned() || to.bits < from.bits)
    return code.emit(OpSConvert, to, value.id);
  return emitCast(code, code.emit(OpUConvert, to.withKind(from.kind), value.id), to);
}

Value emitNegation(FunctionBuilder& code, Value value) {
  if (value.type.element() == kFloat16)
    code.module.require(Feature::Float16);
  return code.emit(OpFNegate, value.type, value.id);
}

Value emitOperation(FunctionBuilder& code, Op op, DataType type, std::span<const Value> operands) {
  if (op == Op::Cast)
    return emitCast(code, operands[0], type);
  const DataType first = operands.empty() ? type : operands[0].type;
  if (first.element() == kFloat16 || type.element() == kFloat16)
    code.module.require(Feature::Float16);
  if (familyOf(op) == OpFamily::Collective)
    return emitCollective(code, op, type, operands);
  if (const spv::Op instruction = lookUp(kCore, op, first); instruction != OpNop)
    return keepRounding(code, op, code.emitList(instruction, type, operands));
  if (const GLSLstd450 instruction = lookUp(kExtended, op, first); instruction != GLSLstd450Bad)
    return keepRounding(code, op,
                        code.emitList(OpExtInst, type, operands, code.module.glslInstructions(), instruction));
  return emitSequence(code, op, type, operands);
}

Value emitAtomic(FunctionBuilder& code, Op op, Id pointer, spv::Scope scope, std::span<const Value> operands) {
  const DataType type = operands[0].type;
  if (type.isFloat() || type.bits == 64)
    code.module.require(type.isFloat() ? Feature::FloatAtomics : Feature::Int64Atomics);
  const Id scopeId = code.module.word(static_cast<uint32_t>(scope));
  const Id relaxed = code.module.word(0);
  if (op == Op::AtomicCompareExchange)
    return code.emit(OpAtomicCompareExchange, type, pointer, scopeId, relaxed, relaxed, operands[1].id, operands[0].id);
  const spv::Op instruction = lookUp(kAtomics, op, type);
  if (instruction == OpNop)
    unlowered(op, type);
  return code.emit(instruction, type, pointer, scopeId, relaxed, operands[0].id);
}

} // namespace tirc::spirv
