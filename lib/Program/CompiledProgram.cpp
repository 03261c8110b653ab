#include "Program/Pimpl.h"
#include "Program/Program.h"
#include "Support/DeepStack.h"
#include "Support/Hardware.h"
#include "tirc/Files.h"
#include "tirc/Program.h"

namespace tirc {
namespace {

const Plan& mainPlan(const Program& program) { return program.plan.entries.empty() ? program.cpuPlan : program.plan; }

std::string_view charactersOf(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

} // namespace

CompiledProgram CompiledProgram::load(std::span<const std::byte> file, std::span<const std::byte> constants) {
  const auto readConstants = [&] { return std::string(charactersOf(constants)); };
  return Pimpl::wrap<CompiledProgram>(
      std::make_shared<const Program>(Program::decode(charactersOf(file), readConstants)));
}

CompiledProgram CompiledProgram::loadFrom(const std::string& path, std::span<const std::byte> file) {
  const auto readConstants = [&] { return path == "-" ? "" : readFile(constantsPath(path)); };
  return Pimpl::wrap<CompiledProgram>(
      std::make_shared<const Program>(Program::decode(charactersOf(file), readConstants)));
}

std::vector<uint32_t> CompiledProgram::words() const {
  return onDeepStack([&](const OnCaller&) { return self_->encode(); });
}

std::vector<uint32_t> CompiledProgram::wordsWithoutConstants() const {
  return onDeepStack([&](const OnCaller&) { return self_->encode(false); });
}

std::span<const std::byte> CompiledProgram::constants() const { return std::as_bytes(std::span(self_->constants)); }

std::span<const uint32_t> CompiledProgram::spirv() const { return self_->code; }

std::string CompiledProgram::planJson() const {
  return onDeepStack([&](const OnCaller&) { return mainPlan(*self_).toJson(2); });
}

FeatureSet CompiledProgram::features() const { return self_->plan.features(); }

std::optional<Hardware> CompiledProgram::hardware() const {
  const auto found = std::ranges::find(kHardwareNames, self_->plan.hardware);
  if (found == kHardwareNames.end())
    return std::nullopt;
  return static_cast<Hardware>(found - kHardwareNames.begin());
}

std::vector<std::string> CompiledProgram::entries() const {
  std::vector<std::string> names;
  for (const Entry& entry : mainPlan(*self_).entries)
    if (!entry.isInternal)
      names.push_back(entry.signature.name);
  return names;
}

EntryPoint CompiledProgram::entry(std::string_view name) const {
  return Pimpl::wrap<EntryPoint>(std::shared_ptr<const Signature>(self_, &mainPlan(*self_).entry(name).signature));
}

std::vector<ParameterInfo> CompiledProgram::parameters(std::string_view entry) const {
  return this->entry(entry).parameters();
}

} // namespace tirc
