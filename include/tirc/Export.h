#pragma once

/* Marks what a shared library exports. CMake defines TIRC_SHARED for its users, and TIRC_EXPORTS while building it. */
#if !defined(TIRC_SHARED)
#define TIRC_API
#elif !defined(_WIN32)
#define TIRC_API __attribute__((visibility("default")))
#elif defined(TIRC_EXPORTS)
#define TIRC_API __declspec(dllexport)
#else
#define TIRC_API __declspec(dllimport)
#endif
