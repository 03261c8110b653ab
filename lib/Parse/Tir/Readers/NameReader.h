#pragma once

// Finds what a name means: a local, a module-level or imported constant, a function, a namespace, or a size that a
// shape introduces.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

inline bool isTirNamespace(std::string_view name) {
  return name == "T" || name == "tir" || name == "tirx" || name == "te";
}

class NameReader : Reader {
public:
  NameReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  using GlobalValues = std::unordered_map<const Syntax*, Value>;

  Value lookUp(const Syntax& name);
  /// `lighting.lambert`, for the syntax of an imported module.
  Value lookUpInModule(const Syntax& module, const Syntax& attribute);
  /// Notes that only one arm of the `if` at `where` gave the name a value, to say so if it is then used.
  void notePartlyAssigned(std::string_view name, Location where) { partlyAssigned_[name] = where; }

  /// Each function has its own values of the module's constants, since some of those declare sizes.
  void beginFunction() {
    globalValues_ = {};
    partlyAssigned_.clear();
  }

  /// For a function that is read in place: it has its own values for as long as the result lives.
  [[nodiscard]] Setting<GlobalValues> ownGlobals(bool inherits) {
    return {globalValues_, inherits ? globalValues_ : GlobalValues()};
  }

private:
  std::optional<Value> lookUpGlobal(const Syntax& name);
  Value globalValue(const Syntax& name, const Syntax& definition);
  /// What using a name that has this value comes to.
  Value resolved(const Value& value, const Syntax& name);

  GlobalValues globalValues_;
  std::unordered_map<std::string_view, Location> partlyAssigned_;
};

} // namespace tirc
