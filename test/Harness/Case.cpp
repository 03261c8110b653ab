#include "Harness/Case.h"

#include "Compiler/HostCode.h"
#include "IR/CallGraph.h"
#include "IR/Printer.h"
#include "IR/Verifier.h"

#include <iterator>
#include <map>
#include <random>
#include <sstream>

namespace tirc::test {
namespace {

std::vector<std::string> wordsAfter(std::string_view text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos)
    return {};
  std::istringstream line{
      std::string(text.substr(start + label.size(), text.find('\n', start) - start - label.size()))};
  return {std::istream_iterator<std::string>(line), {}};
}

/// Floats are eighths, so that sums are exact in any order.
void fill(HostTensor& values, int64_t least, int64_t most, std::mt19937& random) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto draw = static_cast<int64_t>(random());
    if (values.type.isFloat())
      values.set(i, Scalar::ofFloat(values.type, static_cast<double>(draw % 65 - 32) / 8));
    else
      values.set(i, Scalar::ofInt(values.type, values.type.isBool() ? draw % 2 : least + draw % (most - least + 1)));
  }
}

} // namespace

Case::Case(std::string_view text) : module(parsed(text)) {
  std::map<std::string, std::string> given;
  for (const std::string& pair : wordsAfter(text, "# args:"))
    given[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  for (const std::string& name : wordsAfter(text, "# needs:"))
    needs.push_back(featureNamed(name).value_or(Feature::Int8));
  const Signature signature = signatureOf(module, findEntry(module, ""));
  for (const auto* list : {&signature.parameters, &signature.sizes})
    for (const EntryParameter& parameter : *list)
      arguments.push_back(parameter.isTensor ? Argument()
                                             : Scalar::ofFloat(parameter.type, std::stod(given.at(parameter.name))));
  const std::vector<std::string> range = wordsAfter(text, "# range:");
  std::mt19937 random(static_cast<uint32_t>(text.size()));
  for (size_t position = 0; const Tensor& values : bindArguments(signature, arguments, Missing::AllocateAll).tensors) {
    if (values) {
      fill(*values, range.empty() ? -100 : std::stoll(range[0]), range.empty() ? 100 : std::stoll(range[1]), random);
      arguments[position] = values;
    }
    ++position;
  }
  expected = runOnReference(module, arguments);
}

void Case::checkOnVulkan(const CompileOptions& options) const {
  if (std::ranges::all_of(needs,
                          [&](Feature feature) { return options.target.value_or(adapter().target).has(feature); }))
    checkSameResults(runOnVulkan(module, arguments, options), expected);
  else
    CHECK_REFUSED(compile(module, options), "64-bit");
}

void Case::checkEveryPass(const CompileOptions& options) const {
  Module current = specialize(module, options);
  std::string before = print(current);
  for (const Pass* pass : pipelineFor(options)) {
    const Module next = afterPasses(current, {pass->name}, options);
    const std::string after = print(next);
    INFO("after " << pass->name << ":\n" << after);
    REQUIRE(print(current) == before);
    REQUIRE(print(afterPasses(current, {pass->name}, options)) == after);
    if (after != before) {
      verify(next);
      checkSameResults(runOnReference(next, arguments), expected);
      checkSameResults(runOnReference(parsed(after), arguments), expected);
    }
    current = next;
    before = after;
  }
}

} // namespace tirc::test
