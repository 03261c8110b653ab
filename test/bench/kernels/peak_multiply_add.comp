// groups: 64 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 64) in;
INPUT(0, A);
OUTPUT(1, B);

void main() {
  uint at = gl_GlobalInvocationID.x * 4;
  vec4 x[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) x[i] = floats(A[at + i]);
  for (uint step = 0; step < 1024; ++step)
    [[unroll]] for (uint again = 0; again < 4; ++again)
      [[unroll]] for (uint i = 0; i < 4; ++i) x[i] = x[i] * x[i] - 0.5;
  [[unroll]] for (uint i = 0; i < 4; ++i) B[at + i] = words(x[i]);
}
