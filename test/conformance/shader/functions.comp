#version 450
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 64) in;
FLOATS(0, A)
FLOATS(1, B)
FLOATS(2, R)
CHOICE(0, is_clamp); CHOICE(1, is_mix); CHOICE(2, is_step); CHOICE(3, is_fract); CHOICE(4, is_smoothstep);
CHOICE(5, is_sign); CHOICE(6, is_dot); CHOICE(7, is_cross); CHOICE(8, is_length); CHOICE(9, is_distance);
CHOICE(10, is_normalize); CHOICE(11, is_reflect); CHOICE(12, is_swizzle);

vec3 apply(vec3 a, vec3 b) {
  if (is_clamp) return clamp(a, vec3(-1.0), abs(b));
  if (is_mix) return mix(a, b, a.x);
  if (is_step) return step(b.y, a);
  if (is_fract) return fract(a);
  if (is_smoothstep) return smoothstep(vec3(-2.0), abs(b), a);
  if (is_sign) return sign(a);
  if (is_dot) return vec3(dot(a, b));
  if (is_cross) return cross(a, b);
  if (is_length) return vec3(length(a));
  if (is_distance) return vec3(distance(a, b));
  if (is_normalize) return normalize(abs(a) + 1.0);
  if (is_reflect) return reflect(a, b);
  return is_swizzle ? vec3(a.zx, b.g) : a;
}

void main() {
  int at = ELEMENT * 3;
  vec3 result = apply(vec3(A[at], A[at + 1], A[at + 2]), vec3(B[at], B[at + 1], B[at + 2]));
  for (int lane = 0; lane < 3; ++lane)
    R[at + lane] = result[lane];
}
