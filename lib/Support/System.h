#pragma once

// What is particular to an operating system, processes aside.

#include "tirc/Files.h"

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace tirc {

/// A file whose new contents are complete on disk but not yet in place. Dropping it leaves the old file as it was.
class PendingFile {
public:
  /// "-" is standard output. It, devices, pipes and open descriptors such as /dev/stdout cannot be replaced, and are
  /// written at `commit`. A symbolic link is followed, even to a file that does not exist yet.
  PendingFile(std::string path, std::string contents);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void commit();

private:
  std::string path_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  std::string contents_;
};

/// The system's Vulkan loader, opened at run time so that nothing links against it.
class VulkanLibrary {
public:
  VulkanLibrary();
  VulkanLibrary(const VulkanLibrary&) = delete;
  VulkanLibrary& operator=(const VulkanLibrary&) = delete;
  ~VulkanLibrary();

  [[nodiscard]] void* symbol(const char* name) const;

private:
  void* handle_ = nullptr;
};

/// The cores that this process may run on.
size_t usableCores();

/// Zeros, aligned and padded to a cache line. A large block asks for large pages.
class PageMemory {
public:
  explicit PageMemory(size_t bytes);
  [[nodiscard]] std::byte* data() const { return data_; }

private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  std::byte* data_;
};

bool isTerminal(std::FILE* stream);

/// Sets a variable unless it has a value. For programs to call before they start threads.
void setDefaultEnvironment(const char* name, const char* value);

} // namespace tirc
