#include "Program/Plan.h"

#include "Program/Arguments.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <utility>

namespace tirc {
namespace {

void require(bool holds, std::string_view what) {
  if (!holds)
    fail("the program's launch plan is damaged: {}", what);
}

bool isScalar(DataType type) { return type.isNumeric() && !type.isVector(); }

bool isWellTyped(const HostExpr& e) {
  const auto all = [&](size_t from, DataType type) {
    return std::all_of(e.args.begin() + static_cast<ptrdiff_t>(from), e.args.end(),
                       [&](const HostExpr& arg) { return arg.type == type; });
  };
  const DataType first = e.args[0].type;
  switch (familyOf(e.op)) {
  case OpFamily::Conversion: return e.op != Op::Reinterpret || first.bits == e.type.bits;
  case OpFamily::Choice: return first.isBool() && all(1, e.type);
  case OpFamily::Arithmetic: return !e.type.isBool() && all(0, e.type);
  case OpFamily::Integer: return e.type.isInteger() && all(0, e.type);
  case OpFamily::Comparison: return e.type.isBool() && all(0, first);
  case OpFamily::Logical: return e.type.isBool() && all(0, kBool);
  case OpFamily::FloatTest: return e.type.isBool() && first.isFloat();
  default: return e.type.isFloat() && all(0, e.type);
  }
}

struct EntryChecker {
  const Plan& plan;
  const Signature& signature;

  void check(const HostExpr& e, bool mayLoad = true) const {
    require(isScalar(e.type), "a value has no scalar type");
    for (const HostExpr& arg : e.args)
      check(arg, mayLoad);
    if (e.op == Op::Const || e.op == Op::Var)
      require(e.args.empty() && (e.op == Op::Const || e.value < signature.scalarSlots), "a variable does not exist");
    else if (e.op == Op::Load)
      require(mayLoad && e.args.size() == 1 && e.value < signature.bufferSlots, "a load is malformed");
    else
      require(isComputable(e.op) && std::cmp_equal(e.args.size(), infoOf(e.op).operands) && isWellTyped(e),
              "an operation is malformed");
  }

  void check(const EntryParameter& parameter) const {
    require(parameter.slot < (parameter.isTensor ? signature.bufferSlots : signature.scalarSlots),
            "a parameter has no slot");
    require(isScalar(parameter.type) || (parameter.isTensor && !parameter.shape && parameter.type.isVoid()),
            "a parameter has no type");
    if (parameter.shape)
      for (const HostExpr& extent : *parameter.shape)
        check(extent, false);
  }

  [[nodiscard]] bool hasSlots(const HostStep& step) const {
    return std::ranges::all_of(step.buffers, [&](uint32_t slot) { return slot < signature.bufferSlots; });
  }

  [[nodiscard]] bool isWellFormedCall(const HostStep& step, const Signature& callee) const {
    return std::ranges::count_if(callee.parameters, &EntryParameter::isTensor) == std::ssize(step.buffers) &&
           step.buffers.size() + step.exprs.size() == callee.parameters.size() + callee.sizes.size() && hasSlots(step);
  }

  [[nodiscard]] bool isWellFormed(const HostStep& step) const {
    using Kind = HostStep::Kind;
    const size_t count = step.exprs.size();
    switch (step.kind) {
    case Kind::Let:
    case Kind::For: return count == 1 && step.slot < signature.scalarSlots;
    case Kind::Allocate: return count == 1 && step.slot < signature.bufferSlots && isScalar(step.type);
    case Kind::Constant: return count == 2 && step.slot < signature.bufferSlots && isScalar(step.type);
    case Kind::Call:
      return step.slot < plan.entries.size() && isWellFormedCall(step, plan.entries[step.slot].signature);
    case Kind::Store: return count == 2 && step.slot < signature.bufferSlots;
    case Kind::If:
    case Kind::While:
    case Kind::Assert: return count == 1;
    case Kind::Print: return true;
    case Kind::Launch:
      return step.slot < plan.kernels.size() && count == plan.kernels[step.slot].scalars.size() + 3 &&
             step.buffers.size() == plan.kernels[step.slot].buffers.size() && hasSlots(step) &&
             (!step.isIndirect || loadsGroups(step));
    default: return count <= 1;
    }
  }

  void check(const std::vector<HostStep>& steps) const {
    for (const HostStep& step : steps) {
      require(isWellFormed(step), "a step is malformed");
      require(!step.isIndirect || step.kind == HostStep::Kind::Launch, "a step that is no launch is indirect");
      for (const HostExpr& e : step.exprs)
        check(e);
      check(step.body);
      check(step.otherwise);
    }
  }
};

/// As a balanced tree, so that it stays shallow.
HostExpr combined(Op op, std::span<const HostExpr> terms) {
  if (terms.size() <= 1)
    return terms.empty() ? HostExpr{Op::Const, kInt64, 0} : terms[0];
  HostExpr e{
      op, kInt64, 0, {combined(op, terms.first(terms.size() / 2)), combined(op, terms.subspan(terms.size() / 2))}};
  const bool isConstant = e.args[0].op == Op::Const && e.args[1].op == Op::Const;
  return isConstant ? HostExpr{Op::Const, kInt64, evaluate(e, {}).bits} : e;
}

bool dependsOnSizesAlone(const HostExpr& e, const Signature& signature) {
  if (e.op == Op::Var)
    return std::ranges::count(signature.sizes, e.value, &EntryParameter::slot) != 0;
  return e.op != Op::Load &&
         std::ranges::all_of(e.args, [&](const HostExpr& arg) { return dependsOnSizesAlone(arg, signature); });
}

HostExpr bytesOf(const HostStep& allocate) {
  const HostExpr& count = allocate.exprs[0];
  const HostExpr wide = count.op == Op::Const || count.type == kInt64
                            ? HostExpr{count.op, kInt64, count.value, count.args}
                            : HostExpr{Op::Cast, kInt64, 0, {count}};
  return combined(Op::Mul, std::array{wide, HostExpr{Op::Const, kInt64, static_cast<uint64_t>(allocate.type.bytes())}});
}

HostExpr peakOf(const std::vector<HostStep>& steps, const Signature& signature) {
  std::vector<HostExpr> own;
  std::vector<HostExpr> nested;
  for (const HostStep& step : steps) {
    if (step.kind == HostStep::Kind::Allocate && !step.isPrepared)
      own.push_back(bytesOf(step));
    std::vector<HostExpr> arms;
    for (const auto* inner : {&step.body, &step.otherwise})
      if (!inner->empty())
        arms.push_back(peakOf(*inner, signature));
    // A kernel that is meant for small sizes may need a temporary that would be huge for the sizes at hand.
    const bool allocates =
        std::ranges::any_of(arms, [](const HostExpr& arm) { return arm.op != Op::Const || arm.value != 0; });
    if (step.kind == HostStep::Kind::If && arms.size() == 2 && allocates &&
        dependsOnSizesAlone(step.exprs[0], signature))
      nested.push_back({Op::IfThenElse, kInt64, 0, {step.exprs[0], std::move(arms[0]), std::move(arms[1])}});
    else
      std::ranges::move(arms, std::back_inserter(nested));
  }
  if (!nested.empty())
    own.push_back(combined(Op::Max, nested));
  return combined(Op::Add, own);
}

void checkKernel(const KernelInterface& kernel) {
  constexpr uint32_t kMostScalarBytes = 1U << 24U;
  require(kernel.scalarBytes % 4 == 0 && kernel.scalarBytes <= kMostScalarBytes,
          "a kernel's scalars have an impossible size");
  const auto fits = [&](uint64_t offset, int bytes) {
    return offset + static_cast<uint64_t>(std::max(bytes, 4)) <= kernel.scalarBytes;
  };
  for (const KernelScalar& scalar : kernel.scalars)
    require(isScalar(scalar.type) && fits(scalar.offset, scalar.type.bytes()), "a kernel's scalar is out of place");
  uint32_t next = 0;
  bool isPacking = false;
  const uint32_t images = kernel.imageCount();
  for (const KernelBuffer& buffer : kernel.buffers) {
    if (const std::optional<KernelImage>& image = buffer.image)
      require(next < images && !buffer.packedOffsetAt && (image->isStorage || !buffer.isWritten) &&
                  (image->address.empty() || (image->address.size() == 2 && !image->isStorage)) &&
                  (image->level || !image->isStorage),
              "a kernel's image is malformed");
    require(buffer.binding == next && (buffer.packedOffsetAt ? fits(*buffer.packedOffsetAt, 4) : !isPacking),
            "a kernel's buffer is out of place");
    isPacking = buffer.packedOffsetAt.has_value();
    next += isPacking ? 0 : 1;
  }
  require(!kernel.scalarBinding || *kernel.scalarBinding == next + (isPacking ? 1 : 0),
          "a kernel's scalars are out of place");
  require(std::ranges::count(kernel.workgroup, 0U) == 0, "a kernel has no threads");
}

} // namespace

bool loadsGroups(const HostStep& launch) {
  const auto groups = std::span(launch.exprs).last(3);
  for (size_t axis = 0; axis < groups.size(); ++axis) {
    const HostExpr& e = groups[axis];
    if (e.op != Op::Load || e.type != kInt32 || e.value != groups[0].value || e.args.size() != 1 ||
        e.args[0].op != Op::Const || e.args[0].value != axis)
      return false;
  }
  return true;
}

uint32_t KernelInterface::bindingCount() const {
  if (scalarBinding)
    return *scalarBinding + 1;
  return buffers.empty() ? 0 : buffers.back().binding + 1;
}

uint32_t KernelInterface::imageCount() const {
  return static_cast<uint32_t>(
      std::ranges::count_if(buffers, [](const KernelBuffer& each) { return each.image.has_value(); }));
}

const Entry& Plan::entry(std::string_view name) const {
  const bool takesAny = name.empty() && std::ranges::count(entries, false, &Entry::isInternal) == 1;
  std::vector<std::string_view> names;
  for (const Entry& candidate : entries) {
    if (candidate.isInternal)
      continue;
    if (takesAny || candidate.signature.name == (name.empty() ? "main" : name))
      return candidate;
    names.push_back(candidate.signature.name);
  }
  if (name.empty() && !names.empty())
    fail("there is no function named 'main'; choose one with --entry, such as '{}'", names[0]);
  fail("there is no function named '{}'{}", name, suggestion(name, names));
}

bool Plan::hasHostEntries() const { return std::ranges::any_of(entries, &Entry::isForHost); }

HostExpr Entry::peakBytes() const { return peakOf(body, signature); }

std::optional<HostExpr> Entry::preparedBytes() const {
  std::vector<HostExpr> sizes;
  for (const HostStep& step : body)
    if (step.kind == HostStep::Kind::Allocate && step.isPrepared)
      sizes.push_back(bytesOf(step));
  return sizes.empty() ? std::nullopt : std::optional(combined(Op::Add, sizes));
}

FeatureSet Plan::features() const {
  FeatureSet all;
  for (const KernelInterface& kernel : kernels)
    all = all | kernel.features;
  return all;
}

void Plan::check() const {
  constexpr uint32_t kMostSlots = 1U << 24U;
  for (const KernelInterface& kernel : kernels) {
    checkKernel(kernel);
    const Signature scalars{.scalarSlots = static_cast<uint32_t>(kernel.scalars.size())};
    for (const WorkTerm& term : kernel.work)
      for (const HostExpr& trips : term.trips)
        EntryChecker{*this, scalars}.check(trips, false);
    for (const KernelBuffer& buffer : kernel.buffers)
      if (buffer.image && buffer.image->level)
        EntryChecker{*this, scalars}.check(*buffer.image->level, false);
  }
  for (const Entry& each : entries) {
    const EntryChecker checker{*this, each.signature};
    require(each.signature.scalarSlots <= kMostSlots && each.signature.bufferSlots <= kMostSlots,
            "it has too many slots");
    for (const EntryParameter& parameter : each.signature.parameters)
      checker.check(parameter);
    for (const EntryParameter& size : each.signature.sizes) {
      require(!size.isTensor && size.type.isInteger(), "a size is not an integer");
      checker.check(size);
    }
    checker.check(each.body);
  }
}

} // namespace tirc
