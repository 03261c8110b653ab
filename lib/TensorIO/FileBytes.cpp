// Maps files, so that a model's weights take no memory beyond the system's cache.

#include "TensorIO/FileBytes.h"

#include "Support/Paths.h"
#include "tirc/Files.h"

#ifndef _WIN32
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

namespace tirc {
namespace {

/// Nothing if the file cannot be mapped, as an empty one cannot.
std::optional<FileBytes> mapFile([[maybe_unused]] const std::string& path) {
#ifndef _WIN32
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return std::nullopt;
  struct stat status{};
  const size_t size = fstat(descriptor, &status) == 0 ? static_cast<size_t>(status.st_size) : 0;
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  close(descriptor);
  if (start != MAP_FAILED)
    return FileBytes{{static_cast<const char*>(start), size},
                     std::shared_ptr<void>(start, [size](void* mapped) { munmap(mapped, size); }),
                     true};
#endif
  return std::nullopt;
}

/// Takes the whole pages of a mapped range out of the process's memory. The next use of one reads it from the file
/// again.
void releasePages([[maybe_unused]] void* start, [[maybe_unused]] size_t bytes) {
#ifndef _WIN32
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_DONTNEED);
#endif
}

} // namespace

FileBytes FileBytes::open(const std::string& path) {
  if (std::error_code ignored; path != "-" && std::filesystem::is_regular_file(pathOf(path), ignored))
    if (std::optional<FileBytes> mapped = mapFile(path))
      return std::move(*mapped);
  const auto contents = std::make_shared<const std::string>(readFile(path));
  return {*contents, contents};
}

std::shared_ptr<TensorData> FileBytes::tensorAt(size_t offset, const Shaped& shaped) const {
  const auto* start = reinterpret_cast<const std::byte*>(bytes.data() + offset);
  if (shaped.size() == 0 || reinterpret_cast<uintptr_t>(start) % static_cast<size_t>(shaped.type.bytes()) != 0) {
    std::shared_ptr<TensorData> copy = TensorData::onHost(shaped);
    copy->write(start);
    return copy;
  }
  // Otherwise a model that has been uploaded or converted would count twice, for as long as its file is open.
  const auto release = [file = *this, count = shaped.byteCount()](std::byte* elements) {
    if (file.isMapped)
      releasePages(elements, count);
  };
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is marked read-only.
  auto shared = std::make_shared<TensorData>(TensorData{shaped, HostHandle(const_cast<std::byte*>(start), release)});
  shared->isReadOnly = true;
  return shared;
}

} // namespace tirc
