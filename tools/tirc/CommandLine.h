#pragma once

namespace tirc::cli {

/// Does what the program `tirc` does, and gives its exit status. The process must have no other thread.
int runCommandLine(int argc, const char* const* argv);

} // namespace tirc::cli
