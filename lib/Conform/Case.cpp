#include "Conform/Case.h"

#include "Conform/Text.h"
#include "Support/Diagnostic.h"

#include <algorithm>
#include <set>
#include <utility>

namespace tirc::conform {
namespace {

constexpr size_t kMostCasesInAFile = 100'000;
constexpr std::string_view kTablePrefix = "# for ";

/// Each row gives a value to each name. Its first one goes into the case's name.
struct Table {
  std::vector<std::string_view> names;
  std::vector<std::vector<std::string_view>> rows;
};

std::string withSetsSpelledOut(std::string text) {
  replaceAll(text, "@types", "bool; @numbers");
  replaceAll(text, "@numbers", "@integers; @floats");
  replaceAll(text, "@integers", "int8; uint8; int16; uint16; int32; uint32; int64; uint64");
  replaceAll(text, "@floats", "float16; bfloat16; float32; float64");
  return text;
}

/// Reads `NAME, OTHER: a, 1; b, 2`. A line with the same names as the one before adds rows.
void readTable(std::string_view line, uint32_t number, std::vector<Table>& tables) {
  const std::vector<std::string_view> halves = split(line, ':', 2);
  const std::vector<std::string_view> names = split(halves[0], ',');
  if (tables.empty() || tables.back().names != names)
    tables.push_back({names});
  for (const std::string_view row : split(halves.back(), ';'))
    if (halves.size() != 2 || row.empty() ||
        tables.back().rows.emplace_back(split(row, ',', names.size())).size() != names.size())
      fail({number, 1}, "expected '# for NAME: a; b', with one value for each name in each row");
}

void expand(const std::string& stem, std::string_view contents, std::vector<Case>& out) {
  const std::string text = withSetsSpelledOut(std::string(contents));
  std::vector<Table> tables;
  std::string source;
  for (uint32_t number = 0; const std::string_view line : linesOf(text)) {
    ++number;
    const bool isTable =
        line.starts_with(kTablePrefix) && line.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == kTablePrefix.size();
    if (isTable)
      readTable(line.substr(kTablePrefix.size()), number, tables);
    (source += isTable ? "#" : line) += '\n';
  }
  std::vector<Case> cases{{stem, source}};
  for (const Table& table : tables) {
    if (cases.size() * table.rows.size() > kMostCasesInAFile)
      fail("its tables exceed the limit of {} cases", kMostCasesInAFile);
    for (const Case& partial : std::exchange(cases, {})) {
      for (const std::vector<std::string_view>& row : table.rows) {
        Case& each = cases.emplace_back(Case{fmt::format("{}/{}", partial.name, row[0]), partial.source});
        for (size_t i = 0; i < row.size(); ++i)
          replaceName(each.source, table.names[i], row[i]);
      }
    }
  }
  std::ranges::move(cases, std::back_inserter(out));
}

} // namespace

std::vector<std::string> Case::directive(std::string_view key) const {
  const std::string label = fmt::format("# {}:", key);
  std::vector<std::string> words;
  for (const std::string_view line : linesOf(source))
    if (trimmed(line).starts_with(label))
      for (const std::string_view word : split(trimmed(line).substr(label.size()), ' '))
        if (!word.empty())
          words.emplace_back(word);
  return words;
}

std::string Case::sourceFor(const Target& target) const {
  std::string text = source;
  // A limit can be far beyond what is worth a test's time.
  for (const auto& [field, value, most] :
       {std::tuple<std::string_view, int64_t, int64_t>("max_threads", target.maxThreads, 2048),
        {"max_threads_x", std::min(target.maxThreadsX, target.maxThreads), 2048},
        {"max_threads_y", std::min(target.maxThreadsY, target.maxThreads), 2048},
        {"max_threads_z", std::min(target.maxThreadsZ, target.maxThreads), 2048},
        {"subgroup_size", std::max<int64_t>(target.subgroupSize, 1), 128},
        {"max_shared_bytes", target.maxSharedBytes, 1 << 18}})
    replaceName(text, field, std::to_string(std::min(value, most)));
  return text;
}

std::vector<Case> casesIn(const Files& files) {
  std::vector<Case> cases;
  for (const auto& [path, contents] : files) {
    try {
      if (path.ends_with(".tir"))
        expand(path.substr(0, path.size() - 4), contents, cases);
    } catch (Error& error) {
      error.file = path;
      throw;
    }
  }
  std::set<std::string_view> names;
  for (Case& each : cases) {
    if (!names.insert(each.name).second)
      fail("two cases are named '{}'", each.name);
    if (const auto twin = files.find(each.name + ".spv"); twin != files.end())
      each.twin = twin->second;
  }
  return cases;
}

bool matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (!name.starts_with(pattern.substr(0, star)))
    return false;
  if (star == std::string_view::npos)
    return name.size() == pattern.size() || name[pattern.size()] == '/' || pattern.ends_with('/');
  const std::string_view rest = pattern.substr(star + 1);
  // Where another star follows, the first place that fits is as good as any.
  const size_t next = rest.find('*');
  for (size_t at = star; at <= name.size(); ++at) {
    if (next != std::string_view::npos && name.substr(at).starts_with(rest.substr(0, next)))
      return matches(rest, name.substr(at));
    if (next == std::string_view::npos && matches(rest, name.substr(at)))
      return true;
  }
  return false;
}

} // namespace tirc::conform
