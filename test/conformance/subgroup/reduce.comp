#version 450
// for NAME: sum min max
// for TYPE: int32 float32
// for SIZE: 8 32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#extension GL_KHR_shader_subgroup_arithmetic : require
#define across_sum subgroupAdd
#define across_min subgroupMin
#define across_max subgroupMax
#define sum(a, b) (a + b)
layout(local_size_x = 128) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

shared TYPE_OF(TYPE) parts[128];

void main() {
  TYPE_OF(TYPE) total = JOIN(across_, NAME)(A[gl_LocalInvocationID.x]);
  if (subgroupElect())
    parts[gl_SubgroupID] = total;
  barrier();
  total = parts[0];
  for (uint i = 1; i < gl_NumSubgroups; ++i)
    total = NAME(total, parts[i]);
  R[gl_LocalInvocationID.x] = total;
}
