#version 450
// for FROM: int8 int32 uint32 int64
// for TO: int16 uint32 int64 float32
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 64) in;
TENSOR(0, FROM, A);
TENSOR(1, TO, R);

void main() {
  uint i = gl_GlobalInvocationID.x;
  R[i] = TYPE_OF(TO)(A[i]);
}
