// groups: 16 24 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in;
INPUT(0, A);
INPUT(1, B);
OUTPUT(2, C);

void main() {
  uint j = gl_GlobalInvocationID.x;
  uint top = gl_WorkGroupID.y * 16;
  vec4 totals[16];
  [[unroll]] for (uint i = 0; i < 16; ++i) totals[i] = vec4(0);
  for (uint k = 0; k < 160; ++k) {
    mat4 b;
    [[unroll]] for (uint row = 0; row < 4; ++row) b[row] = floats(B[(k * 4 + row) * 128 + j]);
    [[unroll]] for (uint i = 0; i < 16; ++i) totals[i] += b * floats(A[(top + i) * 160 + k]);
  }
  [[unroll]] for (uint i = 0; i < 16; ++i) C[(top + i) * 128 + j] = words(totals[i]);
}
