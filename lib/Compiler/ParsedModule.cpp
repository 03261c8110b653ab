// What the public API does with a module short of compiling it: printing it, describing an entry, and interpreting one.

#include "tirc/Compiler.h"

#include "Compiler/Compile.h"
#include "Compiler/HostCode.h"
#include "IR/CallGraph.h"
#include "IR/Printer.h"
#include "Program/Arguments.h"
#include "Program/Pimpl.h"
#include "Reference/Reference.h"
#include "Support/DeepStack.h"

#include <algorithm>
#include <map>

namespace tirc {
namespace {

/// Gives `work` what is left of the module with one entry chosen and the sizes fixed, and that entry.
template <typename F> auto withEntry(const Module& module, const CompileSettings& settings, const F& work) {
  return onDeepStack([&](const OnCaller& onCaller) {
    try {
      const std::string name(findEntry(module, settings.entry).name);
      const Module chosen =
          specialize(module, {.entry = name, .sizes = settings.sizes, .hostFunctions = settings.hostFunctions});
      return work(chosen, findEntry(chosen, name), onCaller);
    } catch (Error& error) {
      module.source->annotate(error);
      throw;
    }
  });
}

/// The reference executor's own copies of the caller's arrays. An array that is passed twice has one copy.
class ArrayCopies {
public:
  std::shared_ptr<HostTensor> of(const HostArray& array) {
    auto copy = std::make_shared<HostTensor>(array.type, array.shape);
    if (copy->bytes.empty())
      return copy;
    if (array.data == nullptr)
      fail("a tensor of shape {} has no data", shapeText(array.shape));
    std::copy_n(static_cast<const std::byte*>(array.data), copy->bytes.size(), copy->bytes.begin());
    const std::shared_ptr<HostTensor>& first = copies_.try_emplace(array.data, copy).first->second;
    if (first->type != array.type || first->shape != array.shape)
      fail("two arguments are the same memory, with different types or shapes");
    return first;
  }

  /// An input may be in memory that cannot be written, so only what changed goes back.
  void writeBack() const {
    for (const auto& [data, copy] : copies_)
      if (!std::equal(copy->bytes.begin(), copy->bytes.end(), static_cast<const std::byte*>(data)))
        std::ranges::copy(copy->bytes, static_cast<std::byte*>(data));
  }

private:
  std::map<void*, std::shared_ptr<HostTensor>> copies_;
};

} // namespace

std::string ParsedModule::print() const {
  return onDeepStack([&](const OnCaller&) { return tirc::print(*self_); });
}

std::vector<std::string> ParsedModule::imports() const { return self_->source->importNames(); }

std::vector<std::string> ParsedModule::entries() const {
  std::vector<std::string> names;
  for (const Function& function : self_->functions)
    if (!function.globalSymbol.empty() || self_->functions.size() == 1)
      names.emplace_back(function.name);
  return names;
}

EntryPoint ParsedModule::entry(const CompileSettings& settings) const {
  return withEntry(*self_, settings, [](const Module& chosen, const Function& function, const OnCaller&) {
    return Pimpl::wrap<EntryPoint>(std::make_shared<const Signature>(signatureOf(chosen, function)));
  });
}

std::optional<Scalar> ParsedModule::interpret(const CompileSettings& settings,
                                              const std::vector<std::variant<Scalar, HostArray>>& arguments) const {
  return interpret(settings, arguments, [](size_t position, const HostArray&) {
    fail("the shape of the result at position {} depends on data, so it needs a function to take it", position);
  });
}

std::optional<Scalar> ParsedModule::interpret(const CompileSettings& settings,
                                              const std::vector<std::variant<Scalar, HostArray>>& arguments,
                                              const std::function<void(size_t, const HostArray&)>& takeResult) const {
  std::map<size_t, std::shared_ptr<HostTensor>> sizedByData;
  const auto returned =
      withEntry(*self_, settings, [&](const Module& chosen, const Function& function, const OnCaller& onCaller) {
        ArrayCopies copies;
        std::vector<Argument> given(arguments.size());
        for (size_t i = 0; i < arguments.size(); ++i) {
          if (const auto* array = std::get_if<HostArray>(&arguments[i]))
            given[i] = copies.of(*array);
          else
            given[i] = std::get<Scalar>(arguments[i]);
        }
        const Signature signature = signatureOf(chosen, function);
        const Bindings bindings = bindArguments(signature, given);
        LineHandler printOnCaller;
        if (settings.print)
          printOnCaller = [&](const std::string& line) { onCaller([&] { settings.print(line); }); };
        const std::optional<Scalar> result =
            reference::run(chosen, function, inOrder(signature, bindings), printOnCaller);
        copies.writeBack();
        for (size_t i = 0; i < signature.parameters.size(); ++i)
          if (signature.parameters[i].isSizedByData())
            sizedByData[i] = bindings.tensors[i];
        return result;
      });
  for (const auto& [position, tensor] : sizedByData)
    takeResult(position, {tensor->type, tensor->shape, tensor->bytes.data()});
  return returned;
}

void ParsedModule::annotate(Error& error) const {
  // A program knows the name of its source, but not the text.
  if (error.file == self_->source->fileOf(error.location).name)
    error.file.clear();
  self_->source->annotate(error);
}

} // namespace tirc
