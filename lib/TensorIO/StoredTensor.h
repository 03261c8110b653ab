#pragma once

// What the readers of files with many tensors give, and the readers themselves.

#include "Support/Diagnostic.h"
#include "TensorIO/FileBytes.h"

namespace tirc {

/// A tensor that has been found, and not yet read. Its functions keep its file open, and any thread may call them.
struct StoredTensor {
  std::function<Shaped()> describe;
  std::function<std::shared_ptr<TensorData>()> read;
  /// The shard that holds it, if it came from an index.
  std::string shard;
};

using TensorsByName = std::map<std::string, StoredTensor, std::less<>>;

/// What a TensorFile shares.
struct StoredTensors {
  std::string path; ///< Empty for one in memory.
  TensorsByName tensors;
  std::vector<std::string> names;
};

TensorsByName listNpz(const FileBytes& file);

bool looksLikeSafetensors(std::string_view file);
TensorsByName listSafetensors(const FileBytes& file);
/// Opens each shard that an index names, in `folder`.
TensorsByName listShards(std::string_view index, const std::string& folder);

/// Runs `work`, and gives any error that names no file this one.
template <typename F> auto inTensorFile(const std::string& path, const F& work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.file.empty())
      error.file = path;
    throw;
  }
}

} // namespace tirc
