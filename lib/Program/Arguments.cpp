#include "Program/Arguments.h"

#include "Support/Diagnostic.h"
#include "Support/Integers.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace tirc {
namespace {

using Tensor = std::shared_ptr<Shaped>;

class Binder {
public:
  explicit Binder(const Signature& signature)
      : signature_(signature),
        bound_{std::vector<Scalar>(signature.scalarSlots), std::vector<Tensor>(signature.parameters.size())} {}

  void take(const EntryParameter& parameter, size_t position, const ArgumentOf<Shaped>& argument) {
    if (const Scalar* scalar = std::get_if<Scalar>(&argument)) {
      if (parameter.isTensor)
        fail("argument '{}' must be a tensor, not a number", parameter.name);
      if (scalar->type != parameter.type)
        fail("argument '{}' must be {}, not {}", parameter.name, parameter.type.name(), scalar->type.name());
      bound_.scalars[parameter.slot] = *scalar;
    } else if (const Tensor* tensor = std::get_if<Tensor>(&argument)) {
      if (!parameter.isTensor)
        fail("argument '{}' must be a number, not a tensor", parameter.name);
      checkType(parameter, **tensor);
      bound_.tensors[position] = *tensor;
    }
  }

  /// Each round may learn a size that lets another dimension be solved.
  void solveSizes() {
    for (bool learned = true; learned;) {
      learned = false;
      for (size_t i = 0; i < bound_.tensors.size(); ++i)
        if (const auto& shape = signature_.parameters[i].shape;
            shape && bound_.tensors[i] && shape->size() == bound_.tensors[i]->shape.size())
          for (size_t axis = 0; axis < shape->size(); ++axis)
            learned |= !isKnown((*shape)[axis]) && solve((*shape)[axis], bound_.tensors[i]->shape[axis], {i, axis});
    }
  }

  BindingsOf<Shaped> finish(Missing missing, const std::function<Tensor(const Shaped&)>& allocate) {
    for (size_t i = 0; i < bound_.tensors.size(); ++i)
      if (bound_.tensors[i])
        checkShape(signature_.parameters[i], *bound_.tensors[i]);
    for (size_t i = 0; i < bound_.tensors.size(); ++i) {
      const EntryParameter& parameter = signature_.parameters[i];
      if (parameter.isTensor ? !bound_.tensors[i] && !parameter.isWritten && missing == Missing::AllocateOutputs
                             : bound_.scalars[parameter.slot].type.isVoid())
        fail("argument '{}' (position {}) of '{}' is missing", parameter.name, i, signature_.name);
    }
    for (const EntryParameter& size : signature_.sizes)
      if (bound_.scalars[size.slot].type.isVoid())
        fail("size '{}' does not follow from the shapes of the tensors given; give it as an argument", size.name);
    for (size_t i = 0; i < bound_.tensors.size(); ++i)
      if (signature_.parameters[i].isTensor && !bound_.tensors[i])
        bound_.tensors[i] = allocate(shapeOf(signature_.parameters[i]));
    for (size_t i = 0; i < bound_.tensors.size(); ++i)
      if (const EntryParameter& parameter = signature_.parameters[i]; parameter.format && bound_.tensors[i])
        ImageShape::of(*parameter.format, *bound_.tensors[i], fmt::format("argument '{}'", parameter.name));
    checkAliasing();
    return std::move(bound_);
  }

private:
  /// The dimension that gave a size its value.
  struct Origin {
    size_t position;
    size_t axis;
  };

  static void checkType(const EntryParameter& parameter, const Shaped& tensor) {
    // Lowered TIR keeps bools in int8 buffers.
    const bool isStoredBool = !parameter.shape && parameter.type == kInt8 && tensor.type == kBool;
    if (tensor.type != parameter.type && !parameter.type.isVoid() && !isStoredBool)
      fail("argument '{}' must have dtype {}, not {}", parameter.name, parameter.type.name(), tensor.type.name());
  }

  [[nodiscard]] bool isKnown(const HostExpr& e) const {
    if (e.op == Op::Var)
      return !bound_.scalars[e.value].type.isVoid();
    return std::ranges::all_of(e.args, [&](const HostExpr& arg) { return isKnown(arg); });
  }

  /// Undoes sums and products down to the one unknown. The shape is checked afterwards.
  bool solve(const HostExpr& e, int64_t value, Origin origin) {
    if (e.op == Op::Var) {
      bound_.scalars[e.value] = Scalar::ofInt(e.type, value);
      origins_.emplace(e.value, origin);
      return true;
    }
    if (e.op == Op::Cast)
      return solve(e.args[0], value, origin);
    if ((e.op != Op::Add && e.op != Op::Sub && e.op != Op::Mul) || isKnown(e.args[0]) == isKnown(e.args[1]))
      return false;
    const size_t unknown = isKnown(e.args[0]) ? 1 : 0;
    const int64_t other = evaluate(e.args[1 - unknown], bound_.scalars).asInt();
    if (e.op == Op::Mul)
      return other != 0 && solve(e.args[unknown], truncDiv(value, other), origin);
    if (e.op == Op::Sub && unknown == 1)
      return solve(e.args[1], wrappingAdd(other, wrappingMul(value, -1)), origin);
    return solve(e.args[unknown], wrappingAdd(value, e.op == Op::Sub ? other : wrappingMul(other, -1)), origin);
  }

  void checkShape(const EntryParameter& parameter, const Shaped& tensor) const {
    if (parameter.isSizedByData()) {
      if (tensor.size() != 0)
        fail("the shape of '{}' depends on data, so leave it out, and the call will allocate it", parameter.name);
      return;
    }
    if (std::cmp_less(tensor.size(), parameter.leastElements))
      fail("argument '{}' must have at least {} elements, not {}", parameter.name, parameter.leastElements,
           tensor.size());
    if (!parameter.shape)
      return;
    if (parameter.shape->size() != tensor.shape.size())
      fail("argument '{}' must have {} dimensions, but its shape is {}", parameter.name, parameter.shape->size(),
           shapeText(tensor.shape));
    std::vector<int64_t> wanted = tensor.shape;
    for (size_t axis = 0; axis < wanted.size(); ++axis)
      if (isKnown((*parameter.shape)[axis]))
        wanted[axis] = evaluate((*parameter.shape)[axis], bound_.scalars).asInt();
    if (wanted == tensor.shape)
      return;
    std::set<uint64_t> slots;
    for (size_t axis = 0; axis < wanted.size(); ++axis)
      if (wanted[axis] != tensor.shape[axis])
        collectSlots((*parameter.shape)[axis], slots);
    fail("argument '{}' must have shape {}, not {}{}", parameter.name, shapeText(wanted), shapeText(tensor.shape),
         explainSizes(slots));
  }

  static void collectSlots(const HostExpr& e, std::set<uint64_t>& slots) {
    if (e.op == Op::Var)
      slots.insert(e.value);
    for (const HostExpr& arg : e.args)
      collectSlots(arg, slots);
  }

  /// Says what each of these sizes is, and which argument made it so.
  [[nodiscard]] std::string explainSizes(const std::set<uint64_t>& slots) const {
    std::string text;
    for (const auto* list : {&signature_.parameters, &signature_.sizes}) {
      for (const EntryParameter& size : *list) {
        if (size.isTensor || !slots.contains(size.slot))
          continue;
        text += fmt::format("{}size '{}' is {}", text.empty() ? ", since " : " and ", size.name,
                            bound_.scalars[size.slot].text());
        if (const auto origin = origins_.find(size.slot); origin != origins_.end())
          text += fmt::format(" by axis {} of argument '{}'", origin->second.axis,
                              signature_.parameters[origin->second.position].name);
        else
          text += " as given";
      }
    }
    return text;
  }

  [[nodiscard]] Shaped shapeOf(const EntryParameter& parameter) const {
    if (parameter.isSizedByData())
      return {parameter.type, {0}};
    if (!parameter.shape && (parameter.leastElements == 0 || parameter.type.isVoid()))
      fail("argument '{}' of '{}' is missing, and its shape is not known", parameter.name, signature_.name);
    std::vector<int64_t> shape;
    if (!parameter.shape)
      shape.push_back(parameter.leastElements);
    else
      for (const HostExpr& extent : *parameter.shape)
        shape.push_back(evaluate(extent, bound_.scalars).asInt());
    return {parameter.type, shape};
  }

  void checkAliasing() const {
    for (size_t i = 0; i < bound_.tensors.size(); ++i)
      for (size_t j = 0; j < bound_.tensors.size() && signature_.parameters[i].isWritten; ++j)
        if (j != i && bound_.tensors[i] && bound_.tensors[j] == bound_.tensors[i])
          checkSharedTensor(signature_, i, j);
  }

  const Signature& signature_;
  BindingsOf<Shaped> bound_;
  std::map<uint64_t, Origin> origins_; ///< By scalar slot.
};

} // namespace

bool mayShareTensor(const Signature& signature, size_t first, size_t second) {
  const EntryParameter& one = signature.parameters[first];
  const EntryParameter& other = signature.parameters[second];
  if (!one.isTensor || !other.isTensor)
    return false;
  if (!one.isWritten && !other.isWritten)
    return true;
  // A kernel may read an image through a cache that does not see its own stores.
  if (one.format || other.format)
    return false;
  if (!signature.noAlias)
    return true;
  return std::ranges::count(one.mayOverwrite, second) != 0 || std::ranges::count(other.mayOverwrite, first) != 0;
}

void checkSharedTensor(const Signature& signature, size_t first, size_t second) {
  if (mayShareTensor(signature, first, second))
    return;
  if (!signature.parameters[first].isWritten)
    std::swap(first, second);
  const std::string& output = signature.parameters[first].name;
  const EntryParameter& other = signature.parameters[second];
  const std::string what = fmt::format("one tensor is passed twice, as '{}' and '{}'", other.name, output);
  if (other.format || signature.parameters[first].format)
    fail("{}, but an image that is written must have one parameter", what);
  if (signature.isMarkedNoAlias)
    fail("{}, but '{}' is marked noalias", what, signature.name);
  if (other.isWritten)
    fail("{}, but '{}' writes both", what, signature.name);
  fail("{}, but '{}' may overwrite an element of '{}' that it has yet to read; give '{}' a tensor of its own", what,
       signature.name, other.name, output);
}

BindingsOf<Shaped> bindShapes(const Signature& signature, std::span<const ArgumentOf<Shaped>> arguments,
                              Missing missing, const std::function<std::shared_ptr<Shaped>(const Shaped&)>& allocate) {
  const size_t count = signature.parameters.size();
  if (arguments.size() != count && arguments.size() != count + signature.sizes.size())
    fail("'{}' takes {} arguments, not {}", signature.name, count, arguments.size());
  Binder binder(signature);
  for (size_t i = 0; i < arguments.size(); ++i)
    binder.take(parameterAt(signature, i), i, arguments[i]);
  binder.solveSizes();
  return binder.finish(missing, allocate);
}

Bindings bindArguments(const Signature& signature, std::span<const Argument> arguments, Missing missing) {
  return bindArgumentsOf<HostTensor>(signature, arguments, missing, [](const Shaped& shaped) {
    return std::make_shared<HostTensor>(shaped.type, shaped.shape);
  });
}

std::vector<std::variant<Scalar, HostTensor*>> inOrder(const Signature& signature, const Bindings& bindings) {
  std::vector<std::variant<Scalar, HostTensor*>> values;
  for (const EntryParameter& parameter : signature.parameters) {
    if (parameter.isTensor)
      values.emplace_back(bindings.tensors[values.size()].get());
    else
      values.emplace_back(bindings.scalars[parameter.slot]);
  }
  for (const EntryParameter& size : signature.sizes)
    values.emplace_back(bindings.scalars[size.slot]);
  return values;
}

Scalar evaluate(const HostExpr& e, std::span<const Scalar> slots,
                const std::function<Scalar(const HostExpr&, int64_t)>& load) {
  const auto operand = [&](size_t i) { return evaluate(e.args[i], slots, load); };
  switch (e.op) {
  case Op::Const: return Scalar::ofBits(e.type, e.value);
  case Op::Var: return Scalar::ofBits(e.type, slots[e.value].bits);
  case Op::Load: return load(e, operand(0).asInt());
  case Op::IfThenElse: return operand(operand(0).bits != 0 ? 1 : 2);
  case Op::And:
  case Op::Or:
    return (operand(0).bits != 0) == (e.op == Op::Or) ? Scalar::ofBits(kBool, e.op == Op::Or ? 1 : 0) : operand(1);
  default: break;
  }
  std::array<Scalar, 3> operands;
  for (size_t i = 0; i < e.args.size(); ++i)
    operands[i] = operand(i);
  const std::optional<Scalar> result = compute(e.op, e.type, std::span(operands).first(e.args.size()));
  if (!result)
    fail("integer division by zero");
  return *result;
}

} // namespace tirc
