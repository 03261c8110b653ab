#pragma once

// GLSL's common and geometric functions, and products of matrices. Each is written out as its formula, so that no later
// pass needs to know of it.

#include "Parse/Tir/Formula.h"
#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class ShaderReader : Reader {
public:
  ShaderReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// `T.clamp`, `T.dot` and their like.
  Value function(std::string_view name, const Arguments& args);
  /// `left @ right`, of matrices and vectors. A matrix is a list of its rows.
  Value product(const Value& left, const Value& right, Location where);

private:
  /// A matrix as a list of vectors, and anything else as one number.
  Value asOperand(const Value& value);
  Value applyFunction(std::string_view name, std::vector<Value> operands, Location where);
  Expr dot(Expr x, Expr y, Location where);
};

} // namespace tirc
