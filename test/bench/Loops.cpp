// The loops of kernels/*.tir, as written there.

#include "Loops.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace {

template <typename F> void share(size_t count, size_t part, size_t parts, const F& body) {
  for (size_t i = count * part / parts, end = count * (part + 1) / parts; i < end; ++i)
    body(i);
}

void convolution(std::span<float* const> tensors, size_t part, size_t parts) {
  const float* __restrict in = tensors[0];
  const float* __restrict weights = tensors[1];
  float* __restrict out = tensors[2];
  share(48, part, parts, [&](size_t f) {
    for (size_t y = 0; y < 64; ++y) {
      for (size_t x = 0; x < 64; ++x) {
        float total = 0;
        for (size_t c = 0; c < 32; ++c)
          for (size_t dy = 0; dy < 3; ++dy)
            for (size_t dx = 0; dx < 3; ++dx)
              total += (y + dy - 1 < 64 && x + dx - 1 < 64 ? in[(c * 64 + y + dy - 1) * 64 + x + dx - 1] : 0) *
                       weights[(f * 32 + c) * 9 + dy * 3 + dx];
        out[(f * 64 + y) * 64 + x] = std::max(total, 0.0F);
      }
    }
  });
}

void copy(std::span<float* const> tensors, size_t part, size_t parts) {
  const float* __restrict in = tensors[0];
  float* __restrict out = tensors[1];
  share(4194304, part, parts, [&](size_t i) { out[i] = in[i]; });
}

/// With the two inner loops exchanged, as anyone would write it: in the source's order it is many times slower.
void matmul(std::span<float* const> tensors, size_t part, size_t parts) {
  share(384, part, parts, [&](size_t i) {
    const float* __restrict a = tensors[0] + i * 640;
    const float* __restrict b = tensors[1];
    float* __restrict c = tensors[2] + i * 512;
    std::fill_n(c, 512, 0.0F);
    for (size_t k = 0; k < 640; ++k)
      for (size_t j = 0; j < 512; ++j)
        c[j] += a[k] * b[k * 512 + j];
  });
}

void matrixVector(std::span<float* const> tensors, size_t part, size_t parts) {
  share(2048, part, parts, [&](size_t i) {
    const float* row = tensors[0] + i * 3072;
    const float* x = tensors[1];
    float total = 0;
    for (size_t k = 0; k < 3072; ++k)
      total += row[k] * x[k];
    tensors[2][i] = total;
  });
}

void residual(std::span<float* const> tensors, size_t part, size_t parts) {
  const float* __restrict x = tensors[0];
  const float* __restrict skip = tensors[1];
  float* __restrict y = tensors[2];
  share(size_t{1536} * 2048, part, parts, [&](size_t i) { y[i] = std::max(x[i] + skip[i], 0.0F); });
}

void rmsNorm(std::span<float* const> tensors, size_t part, size_t parts) {
  share(2048, part, parts, [&](size_t i) {
    const float* __restrict x = tensors[0] + i * 768;
    const float* __restrict gain = tensors[1];
    float* __restrict y = tensors[2] + i * 768;
    float total = 0;
    for (size_t j = 0; j < 768; ++j)
      total += x[j] * x[j];
    const float scale = 1 / std::sqrt(total / 768 + 1e-5F);
    for (size_t j = 0; j < 768; ++j)
      y[j] = x[j] * scale * gain[j];
  });
}

void softmax(std::span<float* const> tensors, size_t part, size_t parts) {
  share(4096, part, parts, [&](size_t i) {
    const float* __restrict x = tensors[0] + i * 512;
    float* __restrict y = tensors[1] + i * 512;
    float top = std::numeric_limits<float>::lowest();
    for (size_t j = 0; j < 512; ++j)
      top = std::max(top, x[j]);
    float total = 0;
    for (size_t j = 0; j < 512; ++j)
      total += std::exp(x[j] - top);
    for (size_t j = 0; j < 512; ++j)
      y[j] = std::exp(x[j] - top) / total;
  });
}

void transpose(std::span<float* const> tensors, size_t part, size_t parts) {
  const float* __restrict x = tensors[0];
  float* __restrict y = tensors[1];
  share(2048, part, parts, [&](size_t i) {
    for (size_t j = 0; j < 1536; ++j)
      y[i * 1536 + j] = x[j * 2048 + i];
  });
}

} // namespace

Loops TIRC_LOOPS(std::string_view kernel) {
  for (const auto& [name, loops] : {std::pair<std::string_view, Loops>{"convolution", convolution},
                                    {"copy", copy},
                                    {"matmul", matmul},
                                    {"matrix_vector", matrixVector},
                                    {"residual", residual},
                                    {"rms_norm", rmsNorm},
                                    {"softmax", softmax},
                                    {"transpose", transpose}})
    if (name == kernel)
      return loops;
  return nullptr;
}
