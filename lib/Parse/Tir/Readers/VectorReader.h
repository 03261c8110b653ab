#pragma once

// Vectors as shaders write them: built from parts, and read and assigned by their lanes' letters or positions.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class VectorReader : Reader {
public:
  VectorReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// `T.vector`.
  Value construct(std::string_view name, const Arguments& args);
  /// The lanes of scalars, vectors and lists of them, in order.
  Value joined(std::span<const Value> parts, Location where);
  /// A list of numbers, or a short buffer of one dimension, as a vector. Any other value as it is.
  Value asNumber(const Value& value);

  /// Whether an attribute is made of the letters that name lanes.
  static bool isSwizzle(std::string_view attribute);
  /// `v.zyx`.
  Value swizzle(const Syntax& attribute, const Value& vector);
  /// `v[k]` and `v[0:3]`.
  Value subscript(const Syntax& e, const Value& vector);
  /// One value for each lane, which later stores do not change.
  Value unpacked(const Value& vector);
  /// For a target that is a swizzle, a vector's subscript, or a slice of a buffer along an outer dimension.
  void assign(const Syntax& target, const Value& value);

private:
  Value laneList(Expr vector);
  void storeLanes(Expr places, Expr value, Location where);
  void assignChosenLane(const Syntax& target, Expr position, const Value& value);
};

} // namespace tirc
