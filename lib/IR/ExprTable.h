#pragma once

#include "IR/Expr.h"

#include <utility>
#include <vector>

namespace tirc {

/// A map from expressions, by structure, for the hottest lookups: it allocates only to grow, and clears in one step.
/// Adding a key moves the values.
template <typename T> class ExprTable {
public:
  [[nodiscard]] const T* find(Expr key) const {
    const Slot* slot = count_ != 0 ? &slots_[placeOf(key)] : nullptr;
    return slot != nullptr && slot->era == era_ ? &slot->value : nullptr;
  }

  /// `T{}` for a key that it lacks.
  [[nodiscard]] T at(Expr key) const {
    const T* found = find(key);
    return found != nullptr ? *found : T{};
  }

  /// A new key gets `T{}`.
  T& operator[](Expr key) {
    if (2 * count_ >= slots_.size())
      grow();
    Slot& slot = slots_[placeOf(key)];
    if (slot.era != era_) {
      slot = {key, era_, T{}};
      ++count_;
    }
    return slot.value;
  }

  void clear() {
    era_ += count_ != 0 ? 1 : 0;
    count_ = 0;
  }

private:
  struct Slot {
    Expr key = nullptr;
    uint64_t era = 0; ///< It is in use only in the table's own.
    T value{};
  };

  [[nodiscard]] size_t placeOf(Expr key) const {
    size_t at = key->hash & (slots_.size() - 1);
    while (slots_[at].era == era_ && slots_[at].key != key &&
           (slots_[at].key->hash != key->hash || !equal(slots_[at].key, key)))
      at = (at + 1) & (slots_.size() - 1);
    return at;
  }

  void grow() {
    constexpr size_t kLeastSlots = 16;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.empty() ? kLeastSlots : 4 * slots_.size())))
      if (slot.era == era_)
        slots_[placeOf(slot.key)] = slot;
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
  uint64_t era_ = 1;
};

} // namespace tirc
