#version 450
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 64) in;
layout(binding = 0, row_major) buffer MBlock { mat4 M; };
layout(binding = 1) buffer VBlock { vec4 V[]; };
layout(binding = 2) buffer RBlock { vec4 R[]; };
CHOICE(0, is_column); CHOICE(1, is_row); CHOICE(2, is_twice);

void main() {
  vec4 v = V[ELEMENT];
  v.wx = v.xw;
  if (is_column) R[ELEMENT] = M * v;
  if (is_row) R[ELEMENT] = v * M;
  if (is_twice) R[ELEMENT] = M * M * v;
}
