/* Variables that the linker must put in a section of a certain name, and keep. */
#pragma once

#include "platform/windows/win32.h"

#ifdef _MSC_VER
#pragma section(".tls$V", read, write)
#pragma section(".CRT$XLV", read)
#pragma section(".CRT$XCV", read)
#pragma comment(linker, "/include:_tls_used")
#define VP_IN_SECTION(name) __declspec(allocate(name))
#else
#define VP_IN_SECTION(name) __attribute__((section(name), used))
#endif

/* The C library's description of this module's thread-local storage. */
extern const IMAGE_TLS_DIRECTORY _tls_used;
