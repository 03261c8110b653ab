#version 450
// for OP: add min max and or xor
// for TYPE: int32 uint32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#define do_add atomicAdd
#define do_min atomicMin
#define do_max atomicMax
#define do_and atomicAnd
#define do_or atomicOr
#define do_xor atomicXor
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

void main() {
  int t = int(gl_LocalInvocationID.x);
  uint i = gl_GlobalInvocationID.x;
  if ((gl_WorkGroupID.x + t) % 8 == 0 || t < 3)
    JOIN(do_, OP)(R[i % 37], A[i]);
}
