#version 450
// for TYPE: int32 float32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 64) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

void main() {
  int t = int(gl_LocalInvocationID.x);
  TYPE_OF(TYPE) total = 0;
  for (int i = 0; i < int(A[t]); ++i)
    total += A[(t + i) % 64];
  R[t] = total;
}
