#pragma once

#include "IR/Stmt.h"
#include "Support/Arena.h"
#include "Support/Diagnostic.h"
#include "tirc/ImageFormat.h"
#include <algorithm>

namespace tirc {

struct Parameter {
  Expr var = nullptr;
  const Buffer* buffer = nullptr; ///< Null for a scalar or a bare pointer. Its data is `var`.
  /// Of a graph or an external function: the caller passes storage for it, and the function gives it its contents.
  bool isResult = false;
  /// A tensor that is expected to be the same in every call, so that work on it alone is worth doing ahead.
  bool isWeight = false;
  /// Of an output: the positions of the inputs that it may be passed as too, in spite of `noAlias`. See
  /// Schedule/InPlace.h.
  std::vector<uint32_t> mayOverwrite;
  /// Present if it is an image. Its buffer then holds the stored bits: see IR/Image.h.
  std::optional<ImageFormat> format;
};

/// Where a function runs, as its "target" attribute says.
enum class Side : uint8_t {
  Unspecified,
  Both, ///< Host code with device code inside.
  Host,
  Device,
};

struct Function {
  std::string name;
  Location location;
  std::vector<Parameter> parameters;
  /// Variables that take their values from the shapes of the buffers passed in.
  std::vector<Expr> sizes;
  DataType returnType;
  Stmt body = nullptr;

  /// The name that callers outside the module use; empty for a private function.
  std::string globalSymbol;
  Side side = Side::Unspecified;
  /// Limits from the source's target, or 0.
  int64_t maxThreads = 0;
  int64_t maxSharedBytes = 0;
  /// No buffer that it writes is passed twice.
  bool noAlias = false;

  /// It is started by a Launch, which gives an extent for each of `launchAxes`.
  bool isKernel = false;
  std::vector<Axis> launchAxes;
  /// Threads no longer run in lockstep: only barriers order their accesses to shared memory.
  bool hasExplicitBarriers = false;
  /// No thread of a workgroup touches global memory that another writes, so its barriers need order only shared memory.
  bool hasPrivateGlobals = false;
  /// It counts on full subgroups of this size, made of consecutive threads. 0 if it does not.
  int64_t subgroupSize = 0;
  /// See IR/Graph.h.
  bool isGraph = false;
  /// It fills its results from weights and constants alone. See Graph/PrepareWeights.cpp.
  bool isPreparation = false;
  /// If it has no body of its own: the name under which the embedding program defines it.
  std::string external;
};

/// A place for a graph's tensors.
struct VirtualDevice {
  std::string kind;
  int64_t id = 0;
  std::string scope;
};

inline bool isHostKind(std::string_view kind) { return kind == "llvm" || kind == "c" || kind == "stackvm"; }

/// A value: copies share their nodes, and keep them alive.
struct Module {
  std::vector<Function> functions;
  std::shared_ptr<const Source> source;
  std::vector<std::shared_ptr<const Arena>> arenas;
  std::vector<VirtualDevice> devices;
};

inline bool hasGraphs(const Module& module) { return std::ranges::any_of(module.functions, &Function::isGraph); }

/// Finds a module's functions by name. The module must outlive it.
class FunctionTable {
public:
  explicit FunctionTable(const Module& module) {
    for (const Function& function : module.functions)
      byName_.emplace(function.name, &function);
  }

  [[nodiscard]] const Function* find(std::string_view name) const {
    const auto found = byName_.find(name);
    return found == byName_.end() ? nullptr : found->second;
  }

  [[nodiscard]] const Function& at(std::string_view name) const { return *byName_.at(name); }

private:
  std::unordered_map<std::string_view, const Function*> byName_;
};

/// Hands out names that differ from each other and from those reserved.
class NameSupply {
public:
  void reserve(std::string name) { nextSuffix_.try_emplace(std::move(name), 1); }

  std::string fresh(const std::string& wanted) {
    std::string name = wanted;
    while (!nextSuffix_.try_emplace(name, 1).second)
      name = wanted + "_" + std::to_string(nextSuffix_[wanted]++);
    return name;
  }

private:
  std::unordered_map<std::string, int> nextSuffix_;
};

} // namespace tirc
