#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tirc {

/// Owns objects that need no destructor, and frees them all at once.
class Arena {
public:
  template <typename T> T* make(const T& value) { return new (allocate<T>(1)) T(value); }

  template <typename T> std::span<const T> copy(std::span<const T> values) {
    if (values.empty())
      return {};
    T* first = allocate<T>(values.size());
    std::uninitialized_copy(values.begin(), values.end(), first);
    return {first, values.size()};
  }

  std::string_view copy(std::string_view text) { return {copy(std::span<const char>(text)).data(), text.size()}; }

private:
  template <typename T> T* allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= sizeof(Word));
    const size_t words = (count * sizeof(T) + sizeof(Word) - 1) / sizeof(Word); // NOLINT(bugprone-sizeof-expression)
    if (words > free_.size()) {
      const size_t size = std::max(words, kChunkWords);
      chunks_.push_back(std::make_unique_for_overwrite<Word[]>(size));
      free_ = {chunks_.back().get(), size};
    }
    void* start = free_.data();
    free_ = free_.subspan(words);
    return static_cast<T*>(start);
  }

  using Word = uint64_t;
  static constexpr size_t kChunkWords = 8192;
  std::vector<std::unique_ptr<Word[]>> chunks_;
  std::span<Word> free_;
};

} // namespace tirc
