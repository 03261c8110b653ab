#pragma once

// TVMScript is read by one reader for each subject: loops, buffers, helpers and so on. Each keeps its own state
// private. They call each other, as the forms of the language nest in each other, and they share what is declared here.

#include "Parse/Python/Arguments.h"
#include "Parse/Tir/Assignments.h"
#include "Parse/Tir/Sizes.h"
#include "Parse/Tir/SuiteBuilder.h"
#include "Support/Limits.h"

namespace tirc {

class AccessReader;
class BindingReader;
class BlockReader;
class BranchReader;
class BufferReader;
class CallReader;
class CollectiveReader;
class ExpressionReader;
class FunctionReader;
class HelperReader;
class ImageReader;
class IntrinsicReader;
class ListReader;
class LoopReader;
class MatrixReader;
class NameReader;
class OperationReader;
class PrintReader;
class ShaderReader;
class StatementReader;
class VectorReader;

struct Readers {
  AccessReader& accesses;
  BindingReader& bindings;
  BlockReader& blocks;
  BranchReader& branches;
  BufferReader& buffers;
  CallReader& calls;
  CollectiveReader& collectives;
  ExpressionReader& expressions;
  FunctionReader& functions;
  HelperReader& helpers;
  ImageReader& images;
  IntrinsicReader& intrinsics;
  ListReader& lists;
  LoopReader& loops;
  MatrixReader& matrices;
  NameReader& names;
  OperationReader& operations;
  PrintReader& prints;
  ShaderReader& shaders;
  StatementReader& statements;
  VectorReader& vectors;
};

/// Helpers and module-level constants are read again at each use, so these bound the work that a short source can ask
/// for. One level takes the stack of about eight nested statements.
inline constexpr int kMaxExpansionDepth = kMaxNesting / 8;
inline constexpr size_t kMaxExpandedNodes = size_t{4} * kMaxInstructions;

/// What is common to all the readers of one script.
struct ReadingContext {
  const Script& script;
  Arena& syntaxArena;
  Builder& b;
  Warnings& warnings;
  Typer typer{b, warnings};
  Names names;
  SymbolicSizes sizes{b};
  SuiteBuilder code{b, names, typer};
  std::vector<VirtualDevice> devices;

  Function outside;              ///< Takes the attributes that are set outside any function, as an annotation could.
  Function* function = &outside; ///< The one being read.
  std::string_view tirAlias;     ///< What its decorator calls the namespace that is usually `T`.
  const Assignments* assignments = nullptr; ///< Of the function, or of the helper being read in it.
  /// The names that the values being computed are about to get, last first.
  std::vector<std::string_view> pendingNames;
  int expansionDepth = 0;
  size_t expandedNodes = 0;
};

/// Gives a reader short names for what nearly every one of its methods uses.
class Reader {
public:
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

protected:
  using Kind = Value::Kind;

  Reader(ReadingContext& context, const Readers& readers)
      : context_(context), read_(readers), b(context.b), typer_(context.typer), names_(context.names),
        sizes_(context.sizes), code_(context.code) {}
  ~Reader() = default;

  Value evaluate(const Syntax& e);
  /// Splices in the items of each `*list`.
  std::vector<Value> evaluateAll(std::span<const Syntax* const> items);
  /// Evaluates one integer.
  Expr index(const Syntax& e);
  /// The name that the value being computed is about to get.
  std::string_view takeName(std::string_view fallback);

  ReadingContext& context_;
  const Readers& read_;
  Builder& b;
  Typer& typer_;
  Names& names_;
  SymbolicSizes& sizes_;
  SuiteBuilder& code_;
};

inline void requireOperands(std::string_view name, size_t given, size_t wanted, Location where) {
  if (given != wanted)
    fail(where, "T.{} takes {} argument{}, but is given {}", name, wanted, wanted == 1 ? "" : "s", given);
}

} // namespace tirc
