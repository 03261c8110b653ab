#pragma once

#include "Support/HostTensor.h"

#include <functional>

namespace tirc::cli {

/// Calls `visit` with the name of each tensor in a .npz or safetensors file, and with a function that reads it.
void forEachNamedTensor(std::string_view file,
                        const std::function<void(const std::string&, const std::function<HostTensor()>&)>& visit);

} // namespace tirc::cli
