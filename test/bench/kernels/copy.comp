// groups: 2048 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in;
INPUT(0, A);
OUTPUT(1, B);

void main() {
  for (uint i = 0; i < 32; ++i) {
    uint at = ((gl_WorkGroupID.x * 32 + i) * 8 + gl_LocalInvocationID.x) * 2;
    [[unroll]] for (uint part = 0; part < 2; ++part)
      B[at + part] = A[at + part];
  }
}
