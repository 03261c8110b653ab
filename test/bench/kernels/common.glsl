#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_arithmetic : require

// These shaders are written for lavapipe, which pays for each component that it moves. So four floats travel as two
// 64-bit words.
#define INPUT(n, name) layout(binding = n) restrict readonly buffer name##Block { u64vec2 name[]; }
#define OUTPUT(n, name) layout(binding = n) restrict writeonly buffer name##Block { u64vec2 name[]; }

vec4 floats(u64vec2 words) { return uintBitsToFloat(uvec4(unpackUint2x32(words.x), unpackUint2x32(words.y))); }
u64vec2 words(vec4 values) {
  uvec4 bits = floatBitsToUint(values);
  return u64vec2(packUint2x32(bits.xy), packUint2x32(bits.zw));
}
float sum(vec4 v) { return (v.x + v.y) + (v.z + v.w); }
