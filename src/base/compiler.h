/* The few things that GCC, Clang and MSVC spell differently. */
#pragma once

#if defined(_MSC_VER) && !defined(__clang__)
#define VP_PRINTF(format_index, first_argument)
#define VP_NOINLINE __declspec(noinline)
#define VP_ALWAYS_INLINE __forceinline
#define VP_THREAD_LOCAL __declspec(thread)
#else
#ifdef __clang__
#define VP_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(printf, format_index, first_argument)))
#else /* GCC for Windows takes plain "printf" to mean a C library from before C99. */
#define VP_PRINTF(format_index, first_argument)                                                    \
    __attribute__((format(gnu_printf, format_index, first_argument)))
#endif
#define VP_NOINLINE __attribute__((noinline))
#define VP_ALWAYS_INLINE inline __attribute__((always_inline))
#define VP_THREAD_LOCAL _Thread_local
#endif

#define VP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
/* These evaluate an argument twice. So none may read a clock, or memory that another can change. */
#define VP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VP_MAX(a, b) ((a) > (b) ? (a) : (b))

#define VP_MICROSECOND 1000ULL
#define VP_MILLISECOND 1000000ULL
#define VP_SECOND 1000000000ULL
