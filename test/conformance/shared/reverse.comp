#version 450
// for TYPE: int8 int32 float32
// for N: 7 64 128
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = N) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

shared TYPE_OF(TYPE) S[N];

void main() {
  int t = int(gl_LocalInvocationID.x);
  uint i = gl_GlobalInvocationID.x;
  S[t] = A[i];
  barrier();
  R[i] = S[N - 1 - t];
}
