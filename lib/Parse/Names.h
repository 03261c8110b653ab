#pragma once

#include "Parse/Value.h"

namespace tirc {

/// The names in scope, innermost first.
class Names {
public:
  /// Forgets, when it ends, whatever was defined since it began.
  class Scope {
  public:
    /// A hygienic macro's body hides the names around its call.
    explicit Scope(Names& names, bool hidesOuter = false)
        : names_(names), mark_(names.order_.size()), hidden_(names.hidden_) {
      names.hidden_ = hidesOuter ? mark_ : hidden_;
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      for (; names_.order_.size() > mark_; names_.order_.pop_back())
        names_.order_.back()->pop_back();
      names_.hidden_ = hidden_;
    }

  private:
    Names& names_;
    size_t mark_;
    size_t hidden_;
  };

  void define(std::string_view name, Value value) {
    std::vector<Entry>& entries = byName_[name];
    entries.push_back({order_.size(), std::move(value)});
    order_.push_back(&entries);
  }

  /// Valid until the next `define`.
  [[nodiscard]] const Value* find(std::string_view name) const {
    const auto found = byName_.find(name);
    if (found == byName_.end() || found->second.empty() || found->second.back().position < hidden_)
      return nullptr;
    return &found->second.back().value;
  }

  [[nodiscard]] std::vector<std::string_view> visible() const {
    std::vector<std::string_view> names;
    for (const auto& entry : byName_)
      if (find(entry.first) != nullptr)
        names.push_back(entry.first);
    return names;
  }

private:
  struct Entry {
    size_t position;
    Value value;
  };

  std::unordered_map<std::string_view, std::vector<Entry>> byName_;
  std::vector<std::vector<Entry>*> order_;
  size_t hidden_ = 0;
};

} // namespace tirc
