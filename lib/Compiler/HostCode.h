#pragma once

#include "IR/Module.h"
#include "Program/Plan.h"

namespace tirc {

/// What callers pass to a function of `module`, at any stage of lowering.
Signature signatureOf(const Module& module, const Function& function);

/// A program's constants, each once.
class ConstantPool {
public:
  /// Gives where they start. The contents must outlive the pool.
  size_t add(std::string_view contents);

  std::string bytes;

private:
  std::unordered_map<std::string_view, size_t> starts_;
};

/// The plan of each host function of `lowered`. Their signatures come from `source`, where types are as written.
std::vector<Entry> translateHostCode(const Module& source, const Module& lowered, ConstantPool& constants);

} // namespace tirc
