#pragma once

// Declaring buffers, and views of them.

#include "Parse/Tir/Readers/Reader.h"

namespace tirc {

class BufferReader : Reader {
public:
  BufferReader(ReadingContext& context, const Readers& readers) : Reader(context, readers) {}

  /// `T.alloc_buffer`, `T.decl_buffer` and their like.
  Value declareBuffer(std::string_view name, const Arguments& args);
  /// `T.allocate`, which gives a pointer.
  Value allocateRaw(std::string_view name, const Arguments& args);
  Value allocateConstant(std::string_view name, const Arguments& args);
  Value matchBuffer(std::string_view name, const Arguments& args);
  /// `view`, `permute`, `level`, `vload` and `vstore`.
  Value bufferMethod(const Value& buffer, std::string_view name, const Arguments& args);
  /// Gives a parameter of the function the buffer that the arguments from `first` on describe.
  void bufferParameter(size_t index, const Arguments& args, size_t first);

  /// These two name the buffer after the target of the current assignment.
  Value allocate(const Buffer& description);
  Value declareView(Buffer description, Location where);
  const Buffer* allocateVariable(std::string_view name, DataType type);

private:
  struct BufferFields;

  BufferFields bufferFields(const Arguments& args, size_t first);
  Value matchRegion(const Arguments& args);
  /// Binds `pattern` if it is an unbound size, and otherwise requires it to equal `actual`.
  void matchExpr(Expr pattern, Expr actual, std::string_view what);

  VarMap<Scope> storageScopes_;
};

} // namespace tirc
