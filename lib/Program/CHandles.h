#pragma once

// What the parts of the C API share.

#include "Support/Diagnostic.h"
#include "tirc/Program.h"
#include "tirc/tirc.h"

// NOLINTBEGIN(readability-identifier-naming)
struct tirc_bytes {
  std::string value;
};
struct tirc_target {
  tirc::Target value;
};
struct tirc_program {
  tirc::CompiledProgram value;
  std::vector<std::string> entries = value.entries();
};
// NOLINTEND(readability-identifier-naming)

namespace tirc::c {

/// The error for the exception being handled.
tirc_error* currentError() noexcept;

template <typename F> tirc_error* guarded(const F& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return currentError();
  }
}

template <typename T> T& required(T* pointer, std::string_view name) {
  if (pointer == nullptr)
    fail("the argument '{}' is NULL", name);
  return *pointer;
}

template <typename T> std::span<T> listOf(T* items, size_t count, std::string_view name) {
  return {count != 0 ? &required(items, name) : nullptr, count};
}

/// Gives `*output` a new handle around what `make` gives.
template <typename Handle, typename F> tirc_error* produce(Handle** output, const F& make) noexcept {
  return guarded([&] {
    Handle*& place = required(output, "for the result");
    place = new Handle{make()}; // NOLINT(bugprone-unhandled-exception-at-new): `guarded` catches it.
  });
}

inline std::string textOf(const char* text) { return text != nullptr ? text : ""; }

} // namespace tirc::c

/// The C++ object behind an argument.
#define TIRC_GIVEN(handle) tirc::c::required(handle, #handle).value
