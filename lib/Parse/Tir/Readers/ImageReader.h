#pragma once

// Buffers that have an image format, their mip levels, and `T.sample`.
//
// While a script is read, an image is a buffer of float32, so every other reader treats it as one. At the end,
// `encodeImages` gives it the type of its stored bits, and converts at each load and store.

#include "Parse/Tir/Readers/Reader.h"
#include "Support/Image.h"

namespace tirc {

class ImageReader : Reader {
public:
  ImageReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// Takes note of the `format=`, if any, among the arguments that have declared a parameter or an allocation.
  std::optional<ImageFormat> declare(const Buffer* buffer, const Arguments& args);
  /// `A.level(k)`.
  Value level(const Value& chain, const Arguments& args);
  Value sample(std::string_view name, const Arguments& args);
  /// One of those in IR/Image.h, as the printer writes it.
  Value loweredOperation(Op op, std::span<const Value> operands, Location where);
  void encodeImages(Module& module);

private:
  /// The level that a value is, or null if it is a whole buffer. Refuses any other region.
  Expr levelOf(const Value& image);
  std::array<AddressMode, 2> addressModes(const Syntax* given);
  void checkCalls(const Module& module) const;

  VarMap<ImageFormat> formats_; ///< By storage.
  /// Those that are read and written as float32, but stored otherwise.
  VarMap<ImageFormat> encoded_;
};

} // namespace tirc
