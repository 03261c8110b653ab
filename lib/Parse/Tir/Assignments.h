#pragma once

#include "Parse/Python/Syntax.h"

#include <unordered_set>

namespace tirc {

/// `T.int64()`, `T.var("int32")` or `T.int32(is_size_var=True)`: a variable with no value.
bool declaresVariable(const Syntax* value);

/// Whether a helper has names of its own, as it does unless its decorator says `hygienic=False`.
bool isHygienic(const Syntax& helper);

/// Calls `visit(target, value)` for each name that a statement assigns; `value` is null if it has none of its own.
template <typename F> void forEachAssignedName(const Syntax& s, const F& visit) {
  if (!s.is(SyntaxKind::Assign) && !s.is(SyntaxKind::Update))
    return;
  const Syntax* value = s.is(SyntaxKind::Assign) ? s.parts[2] : nullptr;
  if (s[0].is(SyntaxKind::Name))
    visit(s[0], value);
  for (size_t i = 0; s[0].is(SyntaxKind::Tuple) && i < s[0].parts.size(); ++i)
    if (s[0][i].is(SyntaxKind::Name))
      visit(s[0][i],
            value != nullptr && value->is(SyntaxKind::Tuple) && i < value->parts.size() ? value->parts[i] : nullptr);
}

/// What must be known of a function's names before its body is read, since it decides how each is first defined.
struct Assignments {
  Assignments() = default;
  /// `definition` is the Def of a function or of a helper.
  Assignments(const Syntax& definition, bool isHelper);

  /// A name that is first assigned inside an `if`, and read after it.
  struct Merge {
    const Syntax* name;
    bool isAssignedAgain;
  };

  /// Whether a parameter or a first assignment declares a variable.
  [[nodiscard]] bool isVariable(const Syntax& name, bool isVector) const {
    return reassigned.contains(&name) || (isVector && partlyReassigned.contains(&name));
  }

  /// The parameters and first assignments whose names are assigned again, and so are variables.
  std::unordered_set<const Syntax*> reassigned;
  /// Those whose attributes or subscripts are assigned to, as the lanes of a vector may be.
  std::unordered_set<const Syntax*> partlyReassigned;
  /// By the If.
  std::unordered_map<const Syntax*, std::vector<Merge>> merges;
  /// Of a helper: the names that it assigns before it reads them.
  std::vector<std::string_view> locals;
};

} // namespace tirc
