// groups: 96 8 1
#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
layout(local_size_x = 4, local_size_y = 16) in;
INPUT(0, X);
OUTPUT(1, Y);

void main() {
  uint j = gl_GlobalInvocationID.x;
  [[unroll]] for (uint part = 0; part < 4; ++part) {
    uint i = gl_GlobalInvocationID.y * 4 + part;
    mat4 tile;
    [[unroll]] for (uint row = 0; row < 4; ++row) tile[row] = floats(X[(j * 4 + row) * 512 + i]);
    tile = transpose(tile);
    [[unroll]] for (uint row = 0; row < 4; ++row) Y[(i * 4 + row) * 384 + j] = words(tile[row]);
  }
}
