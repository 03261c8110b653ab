#include "Parse/Tir/Assignments.h"

#include "Parse/Python/Arguments.h"
#include "Parse/Tir/Value.h"

#include <deque>
#include <map>

namespace tirc {
namespace {

template <typename F> void forEachName(const Syntax* syntax, const F& visit) {
  if (syntax == nullptr)
    return;
  if (syntax->is(SyntaxKind::Name))
    visit(*syntax);
  for (const Syntax* part : syntax->parts)
    forEachName(part, visit);
}

/// The names that a statement binds for its own suite, or null.
const Syntax* boundBy(const Syntax& s) {
  if (s.is(SyntaxKind::For))
    return s.parts[0];
  return s.is(SyntaxKind::With) ? s.parts[1] : nullptr;
}

/// The names that a statement reads, leaving out its suites.
template <typename F> void forEachNameRead(const Syntax& s, const F& visit) {
  std::vector<const Syntax*> targets;
  if (s.is(SyntaxKind::Assign))
    forEachAssignedName(s, [&](const Syntax& target, const Syntax*) { targets.push_back(&target); });
  const auto visitUnlessTarget = [&](const Syntax& name) {
    if (std::ranges::find(targets, &name) == targets.end())
      visit(name);
  };
  for (const Syntax* part : s.parts)
    if (part != nullptr && part != boundBy(s) && !part->is(SyntaxKind::Suite))
      forEachName(part, visitUnlessTarget);
}

/// The `v` of each `v.x` or `v[0]` that a statement assigns to.
template <typename F> void forEachPartlyAssignedName(const Syntax& s, const F& visit) {
  if (!s.is(SyntaxKind::Assign) && !s.is(SyntaxKind::Update))
    return;
  for (const Syntax* target : s[0].is(SyntaxKind::Tuple) ? s[0].parts : s.parts.first(1))
    if (target->is(SyntaxKind::Attribute) || target->is(SyntaxKind::Subscript))
      visit(target->rootName());
}

template <typename F> void forEachSuite(const Syntax& s, const F& visit) {
  for (const Syntax* part : s.parts)
    if (part != nullptr && part->is(SyntaxKind::Suite))
      visit(*part);
}

void findLocals(const Syntax& suite, std::unordered_set<std::string_view>& met, std::vector<std::string_view>& locals) {
  for (const Syntax* s : suite.parts) {
    forEachNameRead(*s, [&](const Syntax& name) { met.insert(name.text); });
    forEachAssignedName(*s, [&](const Syntax& target, const Syntax*) {
      if (met.insert(target.text).second)
        locals.push_back(target.text);
    });
    forEachSuite(*s, [&](const Syntax& inner) { findLocals(inner, met, locals); });
  }
}

std::vector<std::string_view> localsOf(const Syntax& helper) {
  std::unordered_set<std::string_view> met;
  for (const Syntax* parameter : helper[1].parts)
    met.insert(parameter->text);
  std::vector<std::string_view> locals;
  findLocals(helper[3], met, locals);
  return locals;
}

using Declarations = std::unordered_map<std::string_view, const Syntax*>;

/// With `rebindsParameters`, assigning to a parameter in this very suite declares a new name.
void findReassignments(const Syntax& suite, bool rebindsParameters, Declarations& declared, Assignments& found) {
  std::vector<std::string_view> added;
  for (const Syntax* s : suite.parts) {
    const bool isLet = s->is(SyntaxKind::Assign) && s->parts[1] != nullptr && (*s)[1].headName() == "let";
    forEachAssignedName(*s, [&](const Syntax& target, const Syntax* value) {
      if (isLet || declaresVariable(value) || (value != nullptr && value->headName() == "launch_thread"))
        return;
      const auto [first, isNew] = declared.emplace(target.text, &target);
      if (isNew)
        added.push_back(target.text);
      else if (rebindsParameters && first->second->is(SyntaxKind::Parameter))
        first->second = &target;
      else
        found.reassigned.insert(first->second);
    });
    forEachPartlyAssignedName(*s, [&](std::string_view name) {
      if (const auto first = declared.find(name); first != declared.end())
        found.partlyReassigned.insert(first->second);
    });
    if (!s->is(SyntaxKind::Def)) {
      forEachSuite(*s, [&](const Syntax& inner) { findReassignments(inner, false, declared, found); });
      continue;
    }
    // A helper that is defined here may update the names around it, but not those that it has of its own.
    Declarations around = declared;
    for (const Syntax* parameter : (*s)[1].parts)
      around.erase(parameter->text);
    for (const std::string_view name : isHygienic(*s) ? localsOf(*s) : std::vector<std::string_view>())
      around.erase(name);
    findReassignments((*s)[3], false, around, found);
  }
  for (const std::string_view name : added)
    declared.erase(name);
}

/// Finds the reads that see a name only because an earlier `if` assigned it. TVM prints the same names in sibling
/// branches all the time, and those must stay plain bindings.
class MergeFinder {
public:
  MergeFinder(const Syntax& definition, Assignments& found) {
    for (const Syntax* parameter : definition[1].parts)
      visible_[parameter->text].push_back(&all_.emplace_back(Definition{parameter}));
    walk(definition[3], nullptr);
    for (const Definition& each : all_)
      if (each.branch != nullptr && each.isRead)
        found.merges[each.branch].push_back({each.name, each.isAssignedAgain});
  }

private:
  struct Definition {
    const Syntax* name;
    int depth = 0;
    /// The `if` that leaves it behind; null for a plain definition.
    const Syntax* branch = nullptr;
    /// Those that it takes its value from.
    std::vector<Definition*> sources;
    bool isOnEveryPath = true;
    bool isRead = false;
    bool isAssignedAgain = false;
  };
  using Definitions = std::vector<Definition*>;

  Definition* find(std::string_view name) {
    const auto found = visible_.find(name);
    return found == visible_.end() || found->second.empty() ? nullptr : found->second.back();
  }

  static void markRead(Definition* read) {
    for (Definitions pending{read}; !pending.empty();) {
      Definition* next = pending.back();
      pending.pop_back();
      if (!std::exchange(next->isRead, true))
        pending.insert(pending.end(), next->sources.begin(), next->sources.end());
    }
  }

  void define(Definition* definition, Definitions& own) {
    visible_[definition->name->text].push_back(definition);
    own.push_back(definition);
  }

  void assign(const Syntax& name, Definitions& own) {
    Definition* earlier = find(name.text);
    if (earlier != nullptr && earlier->branch == nullptr)
      return;
    if (earlier != nullptr && earlier->depth < depth_)
      earlier->isAssignedAgain = true;
    define(&all_.emplace_back(Definition{&name, depth_}), own);
  }

  void walkBranch(const Syntax& s, Definitions& own) {
    std::map<std::string_view, std::array<Definition*, 2>> lastInArms;
    for (size_t arm = 0; arm < 2 && s.parts[arm + 1] != nullptr; ++arm)
      for (Definition* definition : walk(s[arm + 1], nullptr))
        lastInArms[definition->name->text][arm] = definition;
    for (const auto& [name, inArms] : lastInArms) {
      Definition& merged = all_.emplace_back(Definition{inArms[inArms[0] != nullptr ? 0 : 1]->name, depth_, &s});
      for (Definition* inArm : inArms) {
        merged.isOnEveryPath &= inArm != nullptr && inArm->isOnEveryPath;
        if (inArm != nullptr)
          merged.sources.push_back(inArm);
      }
      if (Definition* earlier = find(name); earlier != nullptr && !merged.isOnEveryPath)
        merged.sources.push_back(earlier);
      define(&merged, own);
    }
  }

  /// Gives what the suite defines.
  Definitions walk(const Syntax& suite, const Syntax* boundNames) {
    ++depth_;
    Definitions own;
    forEachName(boundNames, [&](const Syntax& name) { define(&all_.emplace_back(Definition{&name, depth_}), own); });
    for (const Syntax* s : suite.parts) {
      forEachNameRead(*s, [&](const Syntax& name) {
        if (Definition* read = find(name.text); read != nullptr && !read->isRead)
          markRead(read);
      });
      forEachAssignedName(*s, [&](const Syntax& target, const Syntax*) { assign(target, own); });
      forEachPartlyAssignedName(*s, [&](std::string_view name) {
        if (Definition* earlier = find(name))
          earlier->isAssignedAgain = true;
      });
      if (s->is(SyntaxKind::If))
        walkBranch(*s, own);
      else
        forEachSuite(*s, [&](const Syntax& inner) { walk(inner, boundBy(*s)); });
    }
    for (const Definition* definition : own)
      visible_[definition->name->text].pop_back();
    --depth_;
    return own;
  }

  std::deque<Definition> all_;
  std::unordered_map<std::string_view, Definitions> visible_;
  int depth_ = 0;
};

bool hasBranch(const Syntax& suite) {
  bool found = false;
  for (const Syntax* s : suite.parts) {
    found |= s->is(SyntaxKind::If);
    forEachSuite(*s, [&](const Syntax& inner) { found = found || hasBranch(inner); });
  }
  return found;
}

} // namespace

bool declaresVariable(const Syntax* value) {
  if (value == nullptr || !value->is(SyntaxKind::Call) || !(*value)[0].is(SyntaxKind::Attribute))
    return false;
  const std::string_view name = value->headName();
  return name == "var" || name == "Var" || name == "size_var" || name == "SizeVar" ||
         (typeNamed(name) && Arguments(*value).positional.empty());
}

bool isHygienic(const Syntax& helper) {
  const Syntax* given = helper[0].is(SyntaxKind::Call) ? Arguments(helper[0]).find("hygienic") : nullptr;
  return given == nullptr || given->text == "True";
}

Assignments::Assignments(const Syntax& definition, bool isHelper) {
  Declarations declared;
  for (const Syntax* parameter : definition[1].parts)
    if (!declared.emplace(parameter->text, parameter).second)
      fail(parameter->location, "the parameter '{}' is named twice", parameter->text);
  findReassignments(definition[3], isHelper, declared, *this);
  if (hasBranch(definition[3]))
    MergeFinder(definition, *this);
  if (isHelper)
    locals = localsOf(definition);
}

} // namespace tirc
