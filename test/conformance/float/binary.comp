#version 450
// for NAME: add sub mul div
// for TYPE: float16 float32 float64
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#define do_add(a, b) a + b
#define do_sub(a, b) a - b
#define do_mul(a, b) a * b
#define do_div(a, b) a / b
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, B);
TENSOR(2, TYPE, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  R[i] = JOIN(do_, NAME)(A[i], B[i]);
}
