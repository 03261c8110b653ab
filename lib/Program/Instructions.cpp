#include "Program/Instructions.h"

#include "Support/Diagnostic.h"

#include <bit>
#include <cstring>

namespace tirc {

static_assert(std::endian::native == std::endian::little, "strings and tensors are read in place");

std::string_view Instruction::text(size_t index) const {
  const std::span<const uint32_t> rest = words.subspan(std::min(index + 1, words.size()));
  const std::string_view bytes(reinterpret_cast<const char*>(rest.data()), rest.size_bytes());
  return bytes.substr(0, bytes.find('\0'));
}

std::vector<Instruction> instructionsOf(std::span<const uint32_t> module) {
  if (module.size() < kHeaderWords || module[0] != spv::MagicNumber)
    fail("this is not a SPIR-V module");
  std::vector<Instruction> instructions;
  for (size_t at = kHeaderWords; at < module.size(); at += instructions.back().words.size()) {
    const size_t count = module[at] >> spv::WordCountShift;
    if (count == 0 || count > module.size() - at)
      fail("the SPIR-V module is damaged or cut short at byte {}", 4 * at);
    instructions.push_back({module.subspan(at, count)});
  }
  return instructions;
}

void appendText(Words& words, std::string_view text) {
  const size_t start = words.size();
  words.resize(start + text.size() / 4 + 1);
  if (!text.empty())
    std::memcpy(&words[start], text.data(), text.size());
}

} // namespace tirc
