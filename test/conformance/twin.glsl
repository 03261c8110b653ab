// A twin does what the case of the same name does. Its `// for` lines list the rows that it covers, and each row's
// values become macros. Its buffers are the case's tensors, in order.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define TYPE_OF(name) JOIN(name, _t)
#define TENSOR(n, type, name) layout(binding = n) buffer name##Block { TYPE_OF(type) name[]; }
