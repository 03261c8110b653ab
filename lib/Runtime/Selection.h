#pragma once

#include "Runtime/LoadedProgram.h"
#include "Runtime/Vulkan/Adapter.h"
#include "tirc/DeviceOptions.h"

namespace tirc {

/// Lists the Vulkan devices, best first.
using AdapterFinder = std::function<std::vector<vulkan::Adapter>()>;

/// Through the system's loader.
std::vector<vulkan::Adapter> findSystemAdapters();

vulkan::Adapter findAdapter(size_t number, const AdapterFinder& findAdapters = findSystemAdapters);

/// Opens the device that the options name, and lets `prepare` refuse it by throwing. Auto takes the first GPU on which
/// every step succeeds, else the CPU, else a software driver.
std::shared_ptr<OpenDevice> selectDevice(const DeviceOptions& options,
                                         const std::function<void(const std::shared_ptr<OpenDevice>&)>& prepare,
                                         const AdapterFinder& findAdapters = findSystemAdapters);

} // namespace tirc
