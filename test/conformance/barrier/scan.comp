#version 450
// for TYPE: int32 float32
// for N: 8 32 100 128
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = N) in;
TENSOR(0, TYPE, A);
TENSOR(1, TYPE, R);

shared TYPE_OF(TYPE) S[N];

void main() {
  int t = int(gl_LocalInvocationID.x);
  S[t] = A[t];
  for (int reach = 1; reach < 128; reach *= 2) {
    barrier();
    TYPE_OF(TYPE) sum = t >= reach ? S[t] + S[t - reach] : S[t];
    barrier();
    S[t] = sum;
  }
  R[t] = S[t];
}
