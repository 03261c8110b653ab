#include "Support/Npy.h"
#include "tirc/Error.h"

#include <cstdlib>

/// A file is either refused, or read as a tensor that can be printed and survives being saved.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  std::optional<tirc::HostTensor> tensor;
  try {
    tensor = tirc::decodeNpy({reinterpret_cast<const char*>(data), size});
  } catch (const tirc::Error&) {
    return 0;
  }
  if (tensor->text().empty() || tirc::decodeNpy(tirc::encodeNpy(*tensor)).bytes != tensor->bytes)
    std::abort();
  return 0;
}
