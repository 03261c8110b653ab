#version 450
// for TYPE: int uint float
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "../twin.glsl"
layout(local_size_x = 128) in;
TENSOR(0, A)
TENSOR(1, R)
CHOICE(0, is_inclusive); CHOICE(1, is_exclusive);

void main() {
  if (THREAD % 5 == 0)
    return;
  if (is_inclusive) storeR(THREAD, subgroupInclusiveAdd(loadA(THREAD)));
  if (is_exclusive) storeR(THREAD, subgroupExclusiveAdd(loadA(THREAD)));
}
