# Linux on 64-bit Arm, with Debian's cross compiler.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
# Otherwise the headers of the machine that builds would be found.
set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local)
