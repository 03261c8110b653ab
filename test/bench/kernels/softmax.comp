// groups: 4096 1 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 8) in; // One subgroup.
INPUT(0, X);
OUTPUT(1, Y);

void main() {
  uint at = gl_WorkGroupID.x * 128 + gl_LocalInvocationID.x;
  vec4 x[16];
  vec4 tops = vec4(-3.4e38);
  [[unroll]] for (uint i = 0; i < 16; ++i) tops = max(tops, x[i] = floats(X[at + i * 8]));
  float top = subgroupMax(max(max(tops.x, tops.y), max(tops.z, tops.w)));
  vec4 totals = vec4(0);
  [[unroll]] for (uint i = 0; i < 16; ++i) totals += x[i] = exp(x[i] - top);
  float scale = 1 / subgroupAdd(sum(totals));
  [[unroll]] for (uint i = 0; i < 16; ++i) Y[at + i * 8] = words(x[i] * scale);
}
