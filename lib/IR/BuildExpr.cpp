#include "IR/Builder.h"

#include "IR/Image.h"
#include "Support/Integers.h"

#include <algorithm>

namespace tirc {
namespace {

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9E3779B97F4A7C15U;
  return hash ^ hash >> 29U;
}

constexpr auto kTraitsOfOperations = [] {
  std::array<uint32_t, kOperations.size()> table{};
  for (const auto& [op, name, operands, family] : kOperations) {
    const auto note = [&, at = static_cast<size_t>(op)](bool holds, uint32_t trait) {
      table[at] |= holds ? trait : 0U;
    };
    note(op == Op::Var, kHasVar);
    note(op == Op::Load, kHasLoad);
    note(op == Op::Call, kHasCall);
    note(op == Op::Print, kHasPrint);
    note(op == Op::Let, kHasLetExpr);
    note(op == Op::AddressOf || op == Op::Tile, kHasAddress);
    note(op == Op::Tile, kHasTile);
    note(family == OpFamily::Matrix, kHasMatrix);
    note(family == OpFamily::Atomic || op == Op::ImageRead || op == Op::ImageWrite, kHasAtomic);
    note(family == OpFamily::Image, kHasMath);
    note(family == OpFamily::Collective, kHasCollective);
    note(family == OpFamily::Math || family == OpFamily::FloatTest || family == OpFamily::Rounding, kHasMath);
    note(isDivision(op) || op == Op::Shl || op == Op::Shr || op == Op::Popcount || op == Op::Clz || op == Op::ByteDot ||
             op == Op::MixedByteDot || op == Op::MulHi,
         kHasIntegerEdgeCase);
  }
  return table;
}();

uint32_t ownTraits(const ExprNode& node) {
  uint32_t traits = kTraitsOfOperations[static_cast<size_t>(node.op)];
  const auto note = [&](bool holds, uint32_t trait) { traits |= holds ? trait : 0U; };
  note(node.op == Op::Cast && node.args[0]->type.isFloat() && node.type.isInteger(), kHasIntegerEdgeCase);
  note(node.op == Op::Cast && node.args[0]->type == kUInt32 && node.type == kFloat32, kHasLooseFloat);
  note(node.type == kFloat64 && (node.op == Op::Div || node.op == Op::NativeSqrt || node.op == Op::NativeRsqrt),
       kHasLooseFloat);
  note(node.type.isVector(), kHasVector);
  note(node.type.isInteger() && node.type.bits == 64, kHasWideInteger);
  note(node.type.isNumeric() && node.type.bits < 32 && (!node.type.isBool() || node.buffer != nullptr), kHasSmallType);
  note(isDivision(node.op) && node.type.isInteger() && constantOf(node.args[1]).value_or(0) == 0, kMayTrap);
  if (node.buffer != nullptr) {
    note(node.buffer->scope == Scope::Global, kHasGlobalAccess);
    note(node.buffer->scope == Scope::Shared, kHasSharedAccess);
  }
  return traits;
}

/// What an integer or logical operation with a neutral or absorbing constant comes to, or null.
Expr withoutNeutralOperand(Op op, Expr a, Expr b) {
  const auto absorbs = [](Expr constant, int64_t value, Expr other) {
    return isConstant(constant, value) && !other->has(kHasEffect);
  };
  switch (op) {
  case Op::Add:
  case Op::Or:
    if (op == Op::Or && (isConstant(a, 1) || absorbs(b, 1, a)))
      return isConstant(a, 1) ? a : b;
    if (isConstant(a, 0))
      return b;
    [[fallthrough]];
  case Op::Sub:
  case Op::Shl:
  case Op::Shr: return isConstant(b, 0) ? a : nullptr;
  case Op::Mul:
  case Op::And:
    if (absorbs(a, 0, b) || absorbs(b, 0, a))
      return isConstant(a, 0) ? a : b;
    if (isConstant(a, 1))
      return b;
    [[fallthrough]];
  case Op::Div:
  case Op::FloorDiv: return isConstant(b, 1) ? a : nullptr;
  default: return nullptr;
  }
}

} // namespace

bool equal(Expr a, Expr b) {
  if (a == b)
    return true;
  return a->hash == b->hash && a->op == b->op && a->op != Op::Var && a->type == b->type && a->bits == b->bits &&
         a->buffer == b->buffer && a->name == b->name && equal(a->args, b->args);
}

bool equal(Exprs a, Exprs b) {
  return std::ranges::equal(a, b, [](Expr x, Expr y) { return x == y || (x->hash == y->hash && equal(x, y)); });
}

DataType resultType(Op op, Exprs args) {
  switch (op) {
  case Op::PackHalf: return kUInt32.withLanes(args[0]->type.lanes);
  case Op::UnpackHalf: return kFloat32.withLanes(args[0]->type.lanes);
  case Op::Let:
  case Op::Select:
  case Op::IfThenElse: return args.back()->type;
  case Op::Vector: return args[0]->type.withLanes(static_cast<int>(args.size()));
  case Op::Lane: return args[0]->type.element();
  case Op::SubgroupElect: return kBool;
  case Op::SubgroupBallot: return kUInt32;
  default: break;
  }
  if (args.empty())
    return kInt32;
  const OpFamily family = familyOf(op);
  if (family == OpFamily::Matrix || family == OpFamily::Tile)
    return kVoid;
  if (family == OpFamily::Image)
    return imageResultType(op, args);
  const bool isTest = family == OpFamily::Comparison || family == OpFamily::FloatTest;
  return isTest ? kBool.withLanes(args[0]->type.lanes) : args[0]->type;
}

std::optional<int64_t> constantSize(const Buffer* buffer) {
  int64_t size = 1;
  for (const Expr dimension : buffer->shape) {
    const int64_t extent = constantOf(dimension).value_or(kUnknownExtent);
    if (extent < 0)
      return std::nullopt;
    size = saturatingMul(size, extent);
  }
  return size;
}

bool isPadded(const Buffer* buffer) {
  if (buffer->strides.empty() || buffer->offset != nullptr || !isConstant(buffer->strides.back(), 1))
    return false;
  int64_t inner = 1; // The elements that one index of this dimension spans.
  for (size_t i = buffer->shape.size(); i-- > 0;) {
    const int64_t extent = constantOf(buffer->shape[i]).value_or(0);
    const int64_t stride = constantOf(buffer->strides[i]).value_or(0);
    if (extent < 1 || stride < inner)
      return false;
    inner = saturatingMul(extent, stride);
  }
  return inner <= INT32_MAX;
}

Expr Builder::finish(ExprNode node, Exprs args) {
  tick();
  node.args = arena_->copy(args);
  const auto header = static_cast<uint64_t>(node.op) << 32U | static_cast<uint64_t>(node.type.kind) << 24U |
                      uint64_t{node.type.bits} << 16U | node.type.lanes;
  uint64_t hash = mix(mix(1, header), node.bits ^ reinterpret_cast<uintptr_t>(node.buffer));
  uint32_t traits = ownTraits(node);
  uint16_t depth = node.depth;
  uint64_t size = 1;
  for (const Expr arg : args) {
    hash = mix(hash, arg->hash);
    traits |= arg->traits;
    depth = std::max(depth, static_cast<uint16_t>(arg->depth + 1));
    size += arg->size;
  }
  // Field by field, since copying the whole would stall on the narrow stores that have just made it.
  ExprNode* made = arena_->make(ExprNode{.op = node.op,
                                         .type = node.type,
                                         .depth = depth,
                                         .traits = traits,
                                         .size = static_cast<uint32_t>(std::min<uint64_t>(size, UINT32_MAX)),
                                         .hash = hash,
                                         .args = node.args,
                                         .bits = node.bits,
                                         .buffer = node.buffer,
                                         .name = node.name});
  if (node.op == Op::Var)
    made->hash = mix(1, reinterpret_cast<uintptr_t>(made));
  return made;
}

Expr Builder::var(std::string_view name, DataType type) {
  return finish({.op = Op::Var, .type = type, .name = save(name)}, {});
}

Expr Builder::constant(Scalar value) { return finish({.op = Op::Const, .type = value.type, .bits = value.bits}, {}); }

Expr Builder::integer(int64_t value, DataType type) {
  if (type != kInt32 && type != kInt64)
    return broadcast(constant(Scalar::ofInt(type.element(), value)), type.lanes);
  const auto bits = static_cast<uint64_t>(type == kInt32 ? static_cast<int32_t>(value) : value);
  Expr& recent = recentIntegers_[(bits * 2 + (type == kInt32 ? 1 : 0)) % recentIntegers_.size()];
  return recent = recent != nullptr && recent->bits == bits && recent->type == type ? recent : constant({type, bits});
}

Expr Builder::real(double value, DataType type) {
  return broadcast(constant(Scalar::ofFloat(type.element(), value)), type.lanes);
}

Expr Builder::broadcast(Expr value, int lanes) {
  return value->type.lanes == lanes ? value : apply(Op::Broadcast, value->type.withLanes(lanes), {value});
}

Expr Builder::fold(Op op, DataType type, Exprs args) {
  if ((op == Op::Cast || op == Op::Reinterpret) && args[0]->type == type)
    return args[0];
  if (op == Op::Reinterpret && args[0]->op == op && !args[0]->type.isBool())
    return reinterpret(type, args[0]->args[0]);
  if (op == Op::Not && args[0]->op == Op::Not)
    return args[0]->args[0];
  if (op == Op::Vector && args.size() == 1)
    return args[0];
  if (op == Op::Lane && (args[0]->op == Op::Vector || !args[0]->type.isVector()))
    return args[0]->op == Op::Vector ? args[0]->args[args[1]->bits] : args[0];
  if (!isComputable(op) || type.isVector())
    return nullptr;
  if (familyOf(op) == OpFamily::Choice)
    return args[0]->op == Op::Const ? args[args[0]->bits != 0 ? 1 : 2] : nullptr;
  if (std::ranges::all_of(args, [](Expr arg) { return arg->op == Op::Const; })) {
    std::array<Scalar, 3> values;
    std::ranges::transform(args, values.begin(), &ExprNode::scalar);
    const std::optional<Scalar> result = compute(op, type, std::span(values).first(args.size()));
    return result ? constant(*result) : nullptr;
  }
  return args.size() == 2 && !type.isFloat() ? withoutNeutralOperand(op, args[0], args[1]) : nullptr;
}

Expr Builder::apply(Op op, ListOf<Expr> args) { return apply(op, resultType(op, args), args); }

Expr Builder::apply(Op op, DataType type, ListOf<Expr> args) {
  const Expr folded = fold(op, type, args);
  return folded != nullptr ? folded : finish({.op = op, .type = type}, args);
}

Expr Builder::call(std::string_view callee, DataType type, ListOf<Expr> args) {
  return finish({.op = Op::Call, .type = type, .name = save(callee)}, args);
}

Expr Builder::print(std::string_view format, ListOf<Expr> values) {
  return finish({.op = Op::Print, .type = kVoid, .name = save(format)}, values);
}

Expr Builder::access(Op op, const Buffer* buffer, ListOf<Expr> args) {
  const int indexLanes = buffer->shape.empty() ? 1 : args[buffer->shape.size() - 1]->type.lanes;
  const DataType type =
      op == Op::AddressOf || op == Op::Tile ? kHandle : buffer->type.withLanes(buffer->type.lanes * indexLanes);
  return finish({.op = op, .type = type, .buffer = buffer}, args);
}

Expr Builder::withArgs(Expr e, ListOf<Expr> args) {
  if (std::ranges::equal(e->args, args))
    return e;
  if (e->buffer != nullptr)
    return access(e->op, e->buffer, args);
  switch (e->op) {
  case Op::Call: return call(e->name, e->type, args);
  case Op::Print: return print(e->name, args);
  case Op::Cast:
  case Op::Reinterpret: return apply(e->op, e->type, args);
  case Op::Ramp:
  case Op::Broadcast: return apply(e->op, args[0]->type.withLanes(e->type.lanes), args);
  default: return apply(e->op, args);
  }
}

Expr Builder::binary(Op op, Expr a, Expr b) {
  if (a->type != b->type) {
    const bool isLeftWider = a->type.bits > b->type.bits || (a->type.bits == b->type.bits && a->type.isSigned());
    const DataType element = (isLeftWider ? a : b)->type.element();
    const int lanes = std::max(a->type.lanes, b->type.lanes);
    a = broadcast(cast(element.withLanes(a->type.lanes), a), lanes);
    b = broadcast(cast(element.withLanes(b->type.lanes), b), lanes);
  }
  return apply(op, {a, b});
}

Expr Builder::product(Exprs factors) {
  Expr result = integer(1);
  for (const Expr factor : factors)
    result = mul(result, factor);
  return result;
}

const Buffer* Builder::buffer(const Buffer& description) {
  Buffer* made = arena_->make(description);
  made->name = save(description.name);
  made->shape = arena_->copy(description.shape);
  made->strides = arena_->copy(description.strides);
  return made;
}

const Buffer* Builder::newBuffer(std::string_view name, DataType type, Scope scope, ListOf<Expr> shape) {
  return buffer({.name = name, .data = var(name, kHandle), .type = type, .scope = scope, .shape = shape});
}

const Buffer* Builder::newPaddedBuffer(std::string_view name, DataType type, int64_t rows, int64_t columns,
                                       int64_t padding) {
  const std::array shape{integer(rows), integer(columns)};
  const std::array strides{integer(columns + padding), integer(1)};
  return buffer({.name = name,
                 .data = var(name, kHandle),
                 .type = type,
                 .scope = Scope::Shared,
                 .shape = shape,
                 .strides = strides});
}

Expr Builder::flatIndex(const Buffer* buffer, Exprs indices) {
  Expr index = integer(0);
  for (size_t i = 0; i < indices.size(); ++i) {
    if (!buffer->strides.empty())
      index = add(index, mul(indices[i], buffer->strides[i]));
    else
      index = add(i == 0 ? index : mul(index, buffer->shape[i]), indices[i]);
  }
  return buffer->offset != nullptr ? add(index, buffer->offset) : index;
}

} // namespace tirc
