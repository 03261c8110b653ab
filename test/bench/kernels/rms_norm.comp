// groups: 2048 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in; // One subgroup.
INPUT(0, X);
INPUT(1, Gain);
OUTPUT(2, Y);

void main() {
  uint lane = gl_LocalInvocationID.x;
  uint at = gl_WorkGroupID.x * 192 + lane;
  vec4 x[24];
  vec4 totals = vec4(0);
  [[unroll]] for (uint i = 0; i < 24; ++i) {
    x[i] = floats(X[at + i * 8]);
    totals += x[i] * x[i];
  }
  float scale = inversesqrt(subgroupAdd(sum(totals)) / 768 + 1e-5);
  [[unroll]] for (uint i = 0; i < 24; ++i) Y[at + i * 8] = words(x[i] * scale * floats(Gain[lane + i * 8]));
}
