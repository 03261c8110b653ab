#pragma once

// The intrinsics through which threads work together: atomics, shuffles, ballots and reductions.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class CollectiveReader : Reader {
public:
  CollectiveReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  Value atomic(Op op, std::span<const Value> operands, Location where);
  Value collective(Op op, std::span<const Value> operands, Location where);
  /// All the words of a ballot, or the one that is named.
  Value ballot(std::string_view name, const Arguments& args);
  Value warpShuffle(std::string_view name, std::span<const Value> operands, Location where);
  Value allreduce(std::string_view name, const Arguments& args);
};

} // namespace tirc
