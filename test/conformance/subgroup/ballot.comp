#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "../twin.glsl"
layout(local_size_x = 128) in;
INTEGERS(0, A)
layout(binding = 1) buffer RBlock { uvec4 R[]; };

void main() {
  if (THREAD % 5 != 0)
    R[THREAD] = subgroupBallot(A[THREAD] > 0);
}
