// groups: 1536 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in;
INPUT(0, X);
INPUT(1, Skip);
OUTPUT(2, Y);

void main() {
  for (uint i = 0; i < 32; ++i) {
    uint at = ((gl_WorkGroupID.x * 32 + i) * 8 + gl_LocalInvocationID.x) * 2;
    [[unroll]] for (uint part = 0; part < 2; ++part)
      Y[at + part] = words(max(floats(X[at + part]) + floats(Skip[at + part]), 0));
  }
}
