#include "Support/Diagnostic.h"

#include <algorithm>
#include <numeric>
#include <vector>

namespace tirc {
namespace {

bool continuesCharacter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The part of a line around the caret, then the caret. Generated lines run to megabytes.
std::string excerpt(std::string_view line, size_t caret) {
  constexpr size_t kContext = 100;
  caret = std::min(caret, line.size());
  size_t begin = caret > kContext ? caret - kContext : 0;
  size_t end = std::min(line.size(), caret + kContext);
  while (begin > 0 && continuesCharacter(line[begin]))
    --begin;
  while (end < line.size() && continuesCharacter(line[end]))
    ++end;
  std::string shown = begin > 0 ? "..." : "";
  std::string indent(shown.size(), ' ');
  for (size_t i = begin; i < end; ++i) {
    const bool isControl = static_cast<unsigned char>(line[i]) < ' ' && line[i] != '\t';
    shown += isControl ? '?' : line[i];
    if (i < caret && !continuesCharacter(line[i]))
      indent += line[i] == '\t' ? '\t' : ' ';
  }
  return fmt::format("{}{}\n{}^\n", shown, end < line.size() ? "..." : "", indent);
}

size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter == b[j] ? 0 : 1)});
      diagonal = row[j + 1];
      row[j + 1] = best;
    }
  }
  return row.back();
}

} // namespace

std::string Error::render() const {
  std::string place = file.empty() ? "tirc" : file;
  if (location.line != 0)
    place += fmt::format(":{}:{}", location.line, location.column);
  std::string text = fmt::format("{}: error: {}\n", place, what());
  if (!sourceLine.empty())
    text += excerpt(sourceLine, location.column > 0 ? location.column - 1 : 0);
  return text;
}

void throwError(Location where, const std::string& message) { throw Error(message, where); }

void internalError(std::string_view what, Location where) {
  fail(where, "internal error: {}; please report it with the source", what);
}

std::string suggestion(std::string_view name, std::span<const std::string_view> candidates) {
  constexpr size_t kLongestName = 64;
  if (name.size() > kLongestName)
    return {};
  size_t best = (name.size() + 2) / 3 + 1;
  std::string_view nearest;
  for (const std::string_view candidate : candidates) {
    if (candidate.size() > kLongestName || candidate == name)
      continue;
    const size_t distance = editDistance(name, candidate);
    if (distance < best || (distance == best && !nearest.empty() && candidate < nearest)) {
      best = distance;
      nearest = candidate;
    }
  }
  return nearest.empty() ? std::string() : fmt::format("; did you mean '{}'?", nearest);
}

std::vector<std::string> Source::importNames() const {
  std::vector<std::string> names(imports.size());
  std::ranges::transform(imports, names.begin(), &Source::name);
  return names;
}

void Source::annotate(Error& error) const {
  if (!error.file.empty())
    return;
  const Source& file = fileOf(error.location);
  error.file = file.name;
  if (error.location.line == 0)
    return;
  size_t begin = 0;
  for (uint32_t line = 1; line < error.location.line; ++line) {
    begin = file.text.find('\n', begin);
    if (begin++ == std::string::npos)
      return;
  }
  error.sourceLine = file.text.substr(begin, file.text.find('\n', begin) - begin);
}

} // namespace tirc
