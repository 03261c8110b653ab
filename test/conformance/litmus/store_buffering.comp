#version 450
// for GROUPS: 1 32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 128) in;
TENSOR(0, int32, A);
TENSOR(1, int32, M);
TENSOR(2, int32, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  M[i] = A[i];
  memoryBarrierBuffer();
  barrier();
  R[i] = M[i ^ 64];
}
