// The public view of a function's signature.

#include "Program/Arguments.h"
#include "Support/Diagnostic.h"
#include "tirc/Program.h"

#include <algorithm>
#include <map>

namespace tirc {
namespace {

std::vector<ParameterInfo> infosOf(const Signature& signature, const std::vector<EntryParameter>& parameters) {
  std::map<uint64_t, std::string_view> scalarNames;
  for (const auto* list : {&signature.parameters, &signature.sizes})
    for (const EntryParameter& scalar : *list)
      if (!scalar.isTensor)
        scalarNames[scalar.slot] = scalar.name;
  std::vector<ParameterInfo> infos;
  for (const EntryParameter& parameter : parameters) {
    infos.push_back({.name = parameter.name,
                     .type = parameter.type,
                     .isTensor = parameter.isTensor,
                     .isWritten = parameter.isWritten,
                     .isResult = parameter.isResult,
                     .isRead = parameter.isRead,
                     .isWeight = parameter.isWeight,
                     .format = parameter.format});
    if (!parameter.shape)
      continue;
    std::vector<int64_t>& shape = infos.back().shape.emplace();
    for (const HostExpr& extent : *parameter.shape) {
      shape.push_back(extent.op == Op::Const ? static_cast<int64_t>(extent.value) : -1);
      const HostExpr& uncast = extent.op == Op::Cast ? extent.args[0] : extent;
      infos.back().extentNames.emplace_back(uncast.op == Op::Var ? scalarNames[uncast.value] : "");
    }
  }
  return infos;
}

/// An exported model gives its one result in a tuple, as "result.0".
std::string_view fullResultName(const Signature& signature, std::string_view name) {
  constexpr std::string_view kFirstResult = "result.0";
  const bool hasLoneResult = !signature.parameters.empty() && signature.parameters.back().name == kFirstResult;
  return name == "result" && hasLoneResult ? kFirstResult : name;
}

} // namespace

const std::string& EntryPoint::name() const { return self_->name; }

std::vector<ParameterInfo> EntryPoint::parameters() const { return infosOf(*self_, self_->parameters); }

std::vector<ParameterInfo> EntryPoint::sizes() const { return infosOf(*self_, self_->sizes); }

size_t EntryPoint::positionOf(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const auto* list : {&self_->parameters, &self_->sizes})
    for (const EntryParameter& parameter : *list)
      names.push_back(parameter.name);
  auto found = std::ranges::find(names, name);
  if (found == names.end())
    found = std::ranges::find(names, fullResultName(*self_, name));
  if (found == names.end())
    fail("'{}' has no parameter named '{}'{}", self_->name, name, suggestion(name, names));
  return static_cast<size_t>(found - names.begin());
}

size_t EntryPoint::outputPositionOf(std::string_view name) const {
  const std::string_view resultName = fullResultName(*self_, name);
  for (size_t position = 0; position < self_->parameters.size(); ++position)
    if (self_->parameters[position].isResult && self_->parameters[position].name == resultName)
      return position;
  return positionOf(name);
}

bool EntryPoint::mayShareTensor(size_t first, size_t second) const {
  return std::max(first, second) < self_->parameters.size() && tirc::mayShareTensor(*self_, first, second);
}

} // namespace tirc
