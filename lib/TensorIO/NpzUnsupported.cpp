// Stands in for Npz.cpp in a runtime that is built without libzip.

#include "TensorIO/StoredTensor.h"

namespace tirc {

TensorsByName listNpz(const FileBytes& /*file*/) {
  fail("this runtime was built without TIRC_NPZ, so it cannot read a .npz file; use safetensors or .npy");
}

} // namespace tirc
