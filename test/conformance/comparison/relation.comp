#version 450
// for NAME: equal less at_most
// for TYPE: int32 uint32 int64 float32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#define do_equal(a, b) a == b
#define do_less(a, b) a < b
#define do_at_most(a, b) a <= b
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, B);
TENSOR(2, int32, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  R[i] = JOIN(do_, NAME)(A[i], B[i]) ? 1 : 0;
}
