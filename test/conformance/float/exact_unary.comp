#version 450
// for OP: abs floor ceil trunc nearbyint
// for TYPE: float32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
#define nearbyint roundEven
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  R[i] = OP(A[i]);
}
