# 64-bit Windows, with Debian's MinGW-w64. Its "posix" variant is the one that has std::thread.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc-posix)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++-posix)
# A program then needs none of the compiler's DLLs beside it.
set(CMAKE_EXE_LINKER_FLAGS_INIT -static)
# Otherwise the headers of the machine that builds would be found.
set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local)
