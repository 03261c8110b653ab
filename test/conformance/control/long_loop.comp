#version 450
// for TRIPS: 1000 70000
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 1) in;
TENSOR(0, uint32, A);
TENSOR(1, uint32, R);

void main() {
  uint state = A[0];
  for (int i = 0; i < TRIPS; ++i)
    state = state * 1664525u + A[i % 4];
  R[0] = state;
}
