#version 450
// for TYPE: uint8 int16 float32 int64
// for STRIDE: 1 3
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 67) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

void main() {
  int t = int(gl_LocalInvocationID.x);
  R[t * STRIDE] = A[66 - t];
}
