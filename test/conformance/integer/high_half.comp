#version 450
// for TYPE: int uint int64 uint64
#extension GL_GOOGLE_include_directive : require
#include "../twin.glsl"
layout(local_size_x = 64) in;
TENSOR(0, A)
TENSOR(1, B)
TENSOR(2, R)

// Long multiplication, in which only the upper digits have signs.
Value highHalf(Value a, Value b) {
  if (TYPE_bits < 32)
    return (a * b) >> TYPE_bits;
  int digit = TYPE_bits / 2;
  Value mask = (Value(1) << digit) - Value(1);
  Value carry = (((a & mask) * (b & mask)) >> digit) & mask;
  Value first = (a >> digit) * (b & mask) + carry;
  Value second = (a & mask) * (b >> digit) + (first & mask);
  return (a >> digit) * (b >> digit) + (first >> digit) + (second >> digit);
}

void main() {
  storeR(ELEMENT, highHalf(loadA(ELEMENT), loadB(ELEMENT)));
}
