// groups: 3 64 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in;
INPUT(0, X);
layout(binding = 0) readonly buffer XFloats { float x[]; };
layout(binding = 1) restrict readonly buffer WBlock { float W[]; };
OUTPUT(2, Y);

// Each thread does 8 pixels of one row for 16 filters.
void main() {
  uint lane = gl_LocalInvocationID.x;
  uint first = gl_WorkGroupID.x * 16;
  uint y = gl_WorkGroupID.y;
  vec4 left[16], right[16];
  [[unroll]] for (uint f = 0; f < 16; ++f) left[f] = right[f] = vec4(0);
  for (uint c = 0; c < 32; ++c) {
    for (uint dy = y == 0 ? 1 : 0; dy < (y == 63 ? 2 : 3); ++dy) {
      uint at = (c * 64 + y + dy - 1) * 16 + lane * 2;
      vec4 a = floats(X[at]), b = floats(X[at + 1]);
      float before = x[at * 4 - min(lane, 1)] * float(lane != 0), after = x[at * 4 + (lane == 7 ? 7 : 8)] * float(lane != 7);
      [[unroll]] for (uint f = 0; f < 16; ++f) {
        uint w = ((first + f) * 32 + c) * 9 + dy * 3;
        left[f] += vec4(before, a.xyz) * W[w] + a * W[w + 1] + vec4(a.yzw, b.x) * W[w + 2];
        right[f] += vec4(a.w, b.xyz) * W[w] + b * W[w + 1] + vec4(b.yzw, after) * W[w + 2];
      }
    }
  }
  [[unroll]] for (uint f = 0; f < 16; ++f) {
    uint at = ((first + f) * 64 + y) * 16 + lane * 2;
    Y[at] = words(max(left[f], 0));
    Y[at + 1] = words(max(right[f], 0));
  }
}
