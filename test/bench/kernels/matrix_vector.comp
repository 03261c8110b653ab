// groups: 256 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in;
INPUT(0, W);
INPUT(1, X);
layout(binding = 2) restrict writeonly buffer YBlock { float Y[]; };

void main() {
  uint i = gl_GlobalInvocationID.x;
  vec4 total = vec4(0);
  for (uint k = 0; k < 768; k += 4)
    [[unroll]] for (uint part = 0; part < 4; ++part) total += floats(W[i * 768 + k + part]) * floats(X[k + part]);
  Y[i] = sum(total);
}
