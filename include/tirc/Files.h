#pragma once

// Whole files, read and replaced as the command line does it. In tirc::compiler and tirc::runtime alike.
// Here and in the rest of the API, a path is UTF-8 on Windows too.

#include "tirc/Export.h"

#include <string>
#include <vector>

namespace tirc {

/// Reads a whole file, or standard input for "-". Refuses one longer than `limit` bytes.
TIRC_API std::string readFile(const std::string& path, size_t limit = std::string::npos);

/// Replaces a file all at once, so that a failure leaves the old one as it was. "-" is standard output. A symbolic link
/// is followed, and a device or a pipe is written in place.
TIRC_API void writeFile(const std::string& path, std::string contents);

struct FileContents {
  std::string path;
  std::string contents;
};

/// The same for several. They are replaced in order, and only when all are complete on disk.
TIRC_API void writeFiles(std::vector<FileContents> files);

} // namespace tirc
