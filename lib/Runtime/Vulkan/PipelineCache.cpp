#include "Runtime/Vulkan/PipelineCache.h"
#include "Support/Diagnostic.h"

#include "Support/Hash.h"
#include "Support/System.h"

#include <cstring>

namespace tirc::vulkan {
namespace {

constexpr size_t kLargestFile = size_t{1} << 30U;

/// Drivers trust their data, so it is kept behind its length and a checksum.
std::string firstLineFor(std::string_view data) {
  return fmt::format("tirc pipeline cache 1 {} {}\n", data.size(), Fnv1a().add(data).text());
}

bool isFrom(std::string_view data, const VkPhysicalDeviceProperties& device) {
  VkPipelineCacheHeaderVersionOne header{};
  if (data.size() < sizeof header)
    return false;
  std::memcpy(&header, data.data(), sizeof header);
  return header.headerVersion == VK_PIPELINE_CACHE_HEADER_VERSION_ONE && header.vendorID == device.vendorID &&
         header.deviceID == device.deviceID && std::ranges::equal(header.pipelineCacheUUID, device.pipelineCacheUUID);
}

} // namespace

PipelineCache::PipelineCache(const Device& device, std::string path) : device_(device), path_(std::move(path)) {
  if (!path_.empty())
    cache_ = read();
}

TIRC_OWNED(PipelineCache) PipelineCache::read() const {
  std::string file;
  try {
    file = readFile(path_, kLargestFile);
  } catch (const Error&) {
    file.clear();
  }
  const std::string data = file.substr(file.find('\n') + 1);
  const bool isUsable = file.starts_with(firstLineFor(data)) && isFrom(data, device_.adapter.properties);
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = isUsable ? data.size() : 0,
                                       .pInitialData = data.data()};
  return TIRC_CREATE(device_, vkCreatePipelineCache, &info);
}

void PipelineCache::save() {
  if (path_.empty())
    return;
  const std::scoped_lock lock(mutex_);
  try {
    const TIRC_OWNED(PipelineCache) merged = read();
    check(device_.vk.vkMergePipelineCaches(device_.handle, merged.get(), 1, &cache_.get()), "vkMergePipelineCaches");
    size_t size = 0;
    check(device_.vk.vkGetPipelineCacheData(device_.handle, merged.get(), &size, nullptr), "vkGetPipelineCacheData");
    std::string data(size, '\0');
    check(device_.vk.vkGetPipelineCacheData(device_.handle, merged.get(), &size, data.data()),
          "vkGetPipelineCacheData");
    data.resize(size);
    writeFile(path_, firstLineFor(data) + data);
  } catch (const Error&) { // NOLINT(bugprone-empty-catch): the pipelines themselves were made.
  }
}

} // namespace tirc::vulkan
