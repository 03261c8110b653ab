#include "Parse/Parser.h"

#include "IR/Verifier.h"
#include "Parse/Encoding.h"
#include "Parse/Translator.h"
#include "Support/Limits.h"

namespace tirc {

Module parse(std::string_view bytes, std::string name) {
  const auto source = std::make_shared<Source>(Source{std::move(name), {}});
  try {
    if (bytes.size() > kMaxSourceBytes)
      fail("the source exceeds the limit of {} MiB", kMaxSourceBytes >> 20U);
    source->text = decodeText(bytes);
    Arena syntaxArena;
    Builder builder;
    const Script script = parseScript(source->text, syntaxArena);
    Module module{Translator(script, syntaxArena, builder).translate(), source, {builder.arena()}};
    verify(module);
    return module;
  } catch (Error& error) {
    source->annotate(error);
    throw;
  }
}

} // namespace tirc
