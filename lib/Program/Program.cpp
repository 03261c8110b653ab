#include "Program/Program.h"

#include "Support/Base64.h"
#include "Support/Diagnostic.h"
#include "Support/Hash.h"

#include <algorithm>
#include <cstring>

namespace tirc {
namespace {

constexpr std::string_view kPlanPrefix = "tirc.plan:";
constexpr std::string_view kCpuPrefix = "tirc.cpu:";
constexpr std::string_view kConstantsPrefix = "tirc.constants:";
constexpr std::string_view kConstantsChecksumPrefix = "tirc.constants_checksum:";
constexpr std::string_view kChecksumPrefix = "tirc.checksum:";
/// An instruction holds under 256 KiB.
constexpr size_t kChunkBytes = 200'000;
constexpr size_t kBoundWord = 3;

std::string checksumOf(const Words& code, std::string_view plan, std::string_view cpuPlan,
                       std::string_view constantsChecksum) {
  return Fnv1a().add(code).add(plan).add(cpuPlan).add(constantsChecksum).text();
}

bool comesBeforeStrings(spv::Op op) {
  using enum spv::Op;
  return op == OpCapability || op == OpExtension || op == OpExtInstImport || op == OpMemoryModel ||
         op == OpEntryPoint || op == OpExecutionMode;
}

} // namespace

Words Program::encode(bool withConstants) const {
  size_t split = kHeaderWords;
  while (split < code.size() && comesBeforeStrings(static_cast<spv::Op>(code[split] & spv::OpCodeMask)))
    split += code[split] >> spv::WordCountShift;
  Words words(code.begin(), code.begin() + static_cast<ptrdiff_t>(split));
  const auto appendString = [&](std::string_view prefix, std::string_view text) {
    const size_t start = words.size();
    appendInstruction(words, spv::Op::OpString, words[kBoundWord]++);
    appendText(words, std::string(prefix).append(text));
    extendInstruction(words, start);
  };
  const std::string json = plan.toJson(-1);
  const std::string cpuJson = cpuPlan.entries.empty() ? "" : cpuPlan.toJson(-1);
  const std::string base64 = withConstants ? encodeBase64(constants) : "";
  const std::string constantsChecksum = constants.empty() ? "" : Fnv1a().add(constants).text();
  for (const auto& [prefix, text] : {std::pair<std::string_view, std::string_view>(kPlanPrefix, json),
                                     {kCpuPrefix, cpuJson},
                                     {kConstantsPrefix, base64},
                                     {kConstantsChecksumPrefix, constantsChecksum}})
    for (size_t at = 0; at < text.size(); at += kChunkBytes)
      appendString(prefix, text.substr(at, kChunkBytes));
  appendString(kChecksumPrefix, checksumOf(code, json, cpuJson, constantsChecksum));
  words.insert(words.end(), code.begin() + static_cast<ptrdiff_t>(split), code.end());
  return words;
}

bool Program::looksCompiled(std::string_view bytes) { return bytes.starts_with("\x03\x02\x23\x07"); }

Program Program::decode(std::string_view bytes, const std::function<std::string()>& readConstants) {
  if (!looksCompiled(bytes) || bytes.size() % 4 != 0)
    fail("this is not a whole SPIR-V module");
  Words words(bytes.size() / 4);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  const std::vector<Instruction> instructions = instructionsOf(words);
  Words code(words.begin(), words.begin() + kHeaderWords);
  std::string json;
  std::string cpuJson;
  std::string base64;
  std::string_view constantsChecksum;
  std::string_view checksum;
  for (const Instruction& instruction : instructions) {
    const std::string_view text = instruction.op() == spv::Op::OpString ? instruction.text(1) : "";
    if (text.starts_with(kPlanPrefix)) {
      json += text.substr(kPlanPrefix.size());
    } else if (text.starts_with(kCpuPrefix)) {
      cpuJson += text.substr(kCpuPrefix.size());
    } else if (text.starts_with(kConstantsPrefix)) {
      base64 += text.substr(kConstantsPrefix.size());
    } else if (text.starts_with(kConstantsChecksumPrefix)) {
      constantsChecksum = text.substr(kConstantsChecksumPrefix.size());
    } else if (text.starts_with(kChecksumPrefix)) {
      checksum = text.substr(kChecksumPrefix.size());
    } else {
      code.insert(code.end(), instruction.words.begin(), instruction.words.end());
      continue;
    }
    --code[kBoundWord];
  }
  if (json.empty() && checksum.empty())
    fail("this SPIR-V module has no launch plan: it was not made by tirc, or was made with --strip");
  // The plan is read first, so that a later format is reported as such.
  Plan plan = Plan::fromJson(json);
  if (checksum != checksumOf(code, json, cpuJson, constantsChecksum))
    fail("the program is damaged, or was changed by another tool: its checksum does not match");
  const bool areApart = base64.empty() && !constantsChecksum.empty();
  std::string constants = areApart && readConstants ? readConstants() : decodeBase64(base64).value_or("");
  if (constantsChecksum != (constants.empty() ? "" : Fnv1a().add(constants).text()))
    fail("{}", areApart ? "the program's constants are in a file of their own, which is missing, damaged or from "
                          "another compilation"
                        : "the program's constants are damaged");
  return {std::move(code), std::move(plan), cpuJson.empty() ? Plan() : Plan::fromJson(cpuJson), std::move(constants)};
}

} // namespace tirc
