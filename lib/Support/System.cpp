#include "Support/System.h"

#include "Support/Diagnostic.h"
#include "Support/Paths.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <memory>
#include <system_error>
#include <thread>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <sys/stat.h>
#include <windows.h>
#else
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace tirc {
namespace {

namespace fs = std::filesystem;

struct FileCloser {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

#ifdef _WIN32

File openFile(const fs::path& path, const char* mode) { return File(_wfopen(path.c_str(), fs::path(mode).c_str())); }

/// Null if it exists. The older C run time of Windows has no mode "x".
File createFile(const fs::path& path) {
  const int descriptor = _wopen(path.c_str(), _O_CREAT | _O_EXCL | _O_WRONLY | _O_BINARY, _S_IREAD | _S_IWRITE);
  return File(descriptor < 0 ? nullptr : _fdopen(descriptor, "wb"));
}

/// A standard stream starts in text mode, which changes line ends and takes the byte 26 for the end.
std::FILE* asBinary(std::FILE* stream) {
  if (stream != stdin)
    static_cast<void>(std::fflush(stream));
  static_cast<void>(_setmode(_fileno(stream), _O_BINARY));
  return stream;
}

#else

File openFile(const fs::path& path, const char* mode) { return File(std::fopen(path.c_str(), mode)); }
File createFile(const fs::path& path) { return openFile(path, "wbx"); }
std::FILE* asBinary(std::FILE* stream) { return stream; }

#endif

[[noreturn]] void failOn(std::string_view action, const std::string& path) {
  fail("cannot {} '{}': {}", action, path, std::generic_category().message(errno));
}

bool writeAll(std::FILE* file, std::string_view contents) {
  return file != nullptr && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
         std::fflush(file) == 0;
}

/// Whether it stands for a file that some process has open. That process may write before and after us.
bool isDescriptor(const fs::path& path) {
  std::error_code ignored;
  const fs::path folder = fs::canonical(fs::absolute(path, ignored).parent_path(), ignored);
  return folder == "/dev/fd" || (folder.filename() == "fd" && pathText(folder).starts_with("/proc/"));
}

/// What a chain of symbolic links ends at, whether or not that exists.
fs::path followLinks(const std::string& path) {
  constexpr int kMostLinks = 40; // As in Linux.
  fs::path at = pathOf(path);
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(at, ignored) && !isDescriptor(at); ++links) {
    errno = ELOOP;
    if (links == kMostLinks)
      failOn("write", path);
    at = at.parent_path() / fs::read_symlink(at, ignored);
  }
  return at;
}

/// For writing after what is there already.
File openInPlace(const fs::path& path) {
#ifndef _WIN32
  // Opening one of our own descriptors by name would not share its position with whoever gave it to us.
  if (std::error_code ignored; fs::equivalent(fs::absolute(path, ignored).parent_path(), "/dev/fd", ignored)) {
    static_cast<void>(std::fflush(stdout));
    const int copy = dup(std::stoi(path.filename().string()));
    File file(fdopen(copy, "wb"));
    if (const int cause = errno; !file) {
      close(copy);
      errno = cause;
    }
    return file;
  }
#endif
  return openFile(path, isDescriptor(path) ? "ab" : "wb");
}

} // namespace

std::string readFile(const std::string& path, size_t limit) {
  const File opened = path == "-" ? nullptr : openFile(pathOf(path), "rb");
  std::FILE* file = path == "-" ? asBinary(stdin) : opened.get();
  if (file == nullptr)
    failOn("read", path);
  const auto checkSize = [&](uintmax_t size) {
    if (size > limit)
      fail("'{}' exceeds the limit of {} MiB for a file", path, limit >> 20U);
  };
  std::string contents;
  std::error_code unknownSize;
  if (const uintmax_t size = fs::file_size(pathOf(path), unknownSize); !unknownSize) {
    checkSize(size);
    contents.reserve(size);
  }
  std::array<char, 16384> chunk{};
  while (std::feof(file) == 0 && std::ferror(file) == 0) {
    contents.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file));
    checkSize(contents.size());
  }
  if (std::ferror(file) != 0)
    failOn("read", path);
  return contents;
}

PendingFile::PendingFile(std::string path, std::string contents) : path_(std::move(path)) {
  std::error_code ignored;
  const fs::file_status status = fs::status(pathOf(path_), ignored);
  if (fs::is_directory(status))
    fail("cannot write '{}': it is a directory", path_);
  // Renaming onto a symbolic link would replace the link rather than what it names.
  destination_ = path_ == "-" ? pathOf(path_) : followLinks(path_);
  if (path_ == "-" || fs::is_other(status) || (fs::exists(status) && isDescriptor(destination_))) {
    contents_ = std::move(contents);
    return;
  }
  File file;
  for (int attempt = 0; !file; ++attempt) {
    temporary_ = destination_;
    temporary_ += fmt::format(".{}.tmp", attempt);
    file = createFile(temporary_);
    if (!file && errno != EEXIST)
      failOn("write", path_);
  }
  if (!writeAll(file.get(), contents)) {
    const int cause = errno;
    file.reset();
    fs::remove(temporary_, ignored);
    errno = cause;
    failOn("write", path_);
  }
  if (fs::exists(status))
    fs::permissions(temporary_, status.permissions(), ignored);
}

PendingFile::~PendingFile() {
  if (std::error_code ignored; !temporary_.empty())
    fs::remove(temporary_, ignored);
}

void PendingFile::commit() {
  if (temporary_.empty()) {
    const File opened = path_ == "-" ? nullptr : openInPlace(destination_);
    if (!writeAll(path_ == "-" ? asBinary(stdout) : opened.get(), contents_))
      failOn("write", path_);
    return;
  }
  std::error_code error;
  fs::rename(temporary_, destination_, error);
  if (error)
    fail("cannot write '{}': {}", path_, error.message());
  temporary_.clear();
}

void writeFile(const std::string& path, std::string contents) { PendingFile(path, std::move(contents)).commit(); }

void writeFiles(std::vector<FileContents> files) {
  std::list<PendingFile> pending;
  for (FileContents& file : files)
    pending.emplace_back(file.path, std::move(file.contents));
  for (PendingFile& file : pending)
    file.commit();
}

size_t usableCores() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0)
    return static_cast<size_t>(CPU_COUNT(&allowed));
#endif
  return std::max(std::thread::hardware_concurrency(), 1U);
}

PageMemory::PageMemory(size_t bytes) {
  constexpr size_t kLine = 64;
  size_t room = bytes + 2 * kLine;
  block_.reset(room > bytes ? std::calloc(room, 1) : nullptr);
  void* start = block_.get();
  if (start == nullptr)
    throw std::bad_alloc();
  data_ = static_cast<std::byte*>(std::align(kLine, bytes, start, room));
#ifdef MADV_HUGEPAGE
  if (constexpr size_t kLargePage = size_t{2} << 20U; std::align(kLargePage, kLargePage, start, room) != nullptr)
    madvise(start, room / kLargePage * kLargePage, MADV_HUGEPAGE);
#endif
}

#ifdef _WIN32

VulkanLibrary::VulkanLibrary() : handle_(LoadLibraryA("vulkan-1.dll")) {
  if (handle_ == nullptr)
    fail("no Vulkan loader was found (vulkan-1.dll)");
}

VulkanLibrary::~VulkanLibrary() { FreeLibrary(static_cast<HMODULE>(handle_)); }

void* VulkanLibrary::symbol(const char* name) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
}

bool isTerminal(std::FILE* stream) { return _isatty(_fileno(stream)) != 0; }

void setDefaultEnvironment(const char* name, const char* value) {
  if (std::getenv(name) == nullptr)
    _putenv_s(name, value);
}

#else

VulkanLibrary::VulkanLibrary() {
  // macOS does not search /usr/local/lib, where its SDK puts the loader. The last is the copy that is installed with
  // tirc.
  for (const char* name : {"libvulkan.so.1", "libvulkan.so", "libvulkan.1.dylib", "/usr/local/lib/libvulkan.1.dylib",
                           "libMoltenVK.dylib", "libtirc-vulkan.so"})
    if (handle_ == nullptr)
      handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr)
    fail("no Vulkan loader was found (libvulkan.so.1)");
}

VulkanLibrary::~VulkanLibrary() { dlclose(handle_); }

void* VulkanLibrary::symbol(const char* name) const { return dlsym(handle_, name); }

bool isTerminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

void setDefaultEnvironment(const char* name, const char* value) { setenv(name, value, 0); }

#endif

} // namespace tirc
