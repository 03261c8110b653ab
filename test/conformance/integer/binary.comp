#version 450
// for NAME: add sub mul min max and or xor shift_left shift_right
// for TYPE: int16 int32 uint32 int64
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#define COUNT(b) (uint(b) & (JOIN(bits_, TYPE) - 1u))
const uint bits_int16 = 16, bits_int32 = 32, bits_uint32 = 32, bits_int64 = 64;
#define do_add(a, b) a + b
#define do_sub(a, b) a - b
#define do_mul(a, b) a * b
#define do_min(a, b) min(a, b)
#define do_max(a, b) max(a, b)
#define do_and(a, b) a & b
#define do_or(a, b) a | b
#define do_xor(a, b) a ^ b
#define do_shift_left(a, b) a << COUNT(b)
#define do_shift_right(a, b) a >> COUNT(b)
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, B);
TENSOR(2, TYPE, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  R[i] = JOIN(do_, NAME)(A[i], B[i]);
}
