#pragma once

#include "Support/HostTensor.h"

namespace tirc {

/// Reads NumPy's .npy format, versions 1 to 3, in either element order and byte order.
HostTensor decodeNpy(std::string_view file);

/// NumPy has no bfloat16; it is written as two opaque bytes, as the ml_dtypes package does.
std::string encodeNpy(const HostTensor& tensor);

} // namespace tirc
