#pragma once

#include <cstddef>
#include <span>
#include <string_view>

/// A kernel's loops in C++. It does part `part` of `parts` of the outermost loop, on the tensors in order.
using Loops = void (*)(std::span<float* const> tensors, size_t part, size_t parts);

/// Built with -O3 -march=native, and the second with -ffast-math too, which lets it reorder sums as tirc does.
Loops strictLoops(std::string_view kernel);
Loops fastLoops(std::string_view kernel);
