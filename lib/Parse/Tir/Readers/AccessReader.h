#pragma once

// Indexing buffers, and reading their attributes.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

/// One lane of an index that may be a vector.
Expr laneOfIndex(Builder& b, Expr index, int lane);

class AccessReader : Reader {
public:
  AccessReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// The load that the subscript `e` stands for. With two slices it is a matrix: a list of its rows.
  Value element(const Syntax& e, const Value& buffer);
  /// A small buffer as a vector, or as a matrix.
  Value whole(const Value& buffer);
  /// Whether any but the last of some indices is a slice.
  static bool hasOuterSlice(const Syntax& index);
  /// Into the whole buffer, even where `buffer` is a match of a region.
  std::vector<Expr> indicesOf(const Value& buffer, const Syntax& index, bool allowsOuterSlice = false);
  /// `vload` and `vstore`.
  Value maskedAccess(const Value& buffer, bool isStore, const Arguments& args);
  Value bufferAttribute(const Value& buffer, const Syntax& attribute);
  /// Refuses a constant index that is out of range, if its access is still part of `body`.
  void finishFunction(Stmt body);

private:
  Expr sliceIndex(const Syntax& slice, Expr extent);
  void refuseStrayIndices(Stmt code) const;
  void refuseStrayIndices(Expr e) const;

  /// Constant indices that are out of range, each a node of its own, with its error.
  VarMap<std::pair<Location, std::string>> strayIndices_;
};

} // namespace tirc
