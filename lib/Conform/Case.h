#pragma once

#include "Program/Arguments.h"
#include "tirc/Target.h"

#include <map>

namespace tirc::conform {

/// A source whose comments say how to call and judge it. docs/conformance.md lists those directives.
struct Case {
  /// Such as "integer/binary/add/int8". Its first part is the feature that it tests.
  std::string name;
  std::string source;
  /// SPIR-V from a GLSL shader that does the same, or nothing.
  std::string_view twin;
  /// It runs on the CPU as well as on the device, and is shrunk if it fails.
  bool isGenerated = false;

  /// The words after `# key:`.
  [[nodiscard]] std::vector<std::string> directive(std::string_view key) const;
  /// The source with the target's limits in place of names such as `$max_threads`.
  [[nodiscard]] std::string sourceFor(const Target& target) const;
  /// The same each time, with every tensor filled.
  [[nodiscard]] Bindings inputs(const Signature& signature) const;
};

/// A file's contents by its path within the suite.
using Files = std::map<std::string, std::string_view>;

/// One case for each row of each `.tir` file's tables. The files must outlive the result.
std::vector<Case> casesIn(const Files& files);

/// Whether a name starts with the pattern, up to a '/' or its end. '*' stands for any text.
bool matches(std::string_view pattern, std::string_view name);

} // namespace tirc::conform
