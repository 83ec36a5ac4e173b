/* The part of elfutils' libdw that we use, declared here so that building needs no elfutils. It
 * leaves out libdwfl, which would ask debuginfod servers for files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    void *address, *unit, *abbreviation;
    long padding;
} vp_die;

typedef struct {
    unsigned code, form;
    void *value, *unit;
} vp_attribute;

#define VP_LIBDW_FUNCTIONS(X)                                                                      \
    X(unsigned, elf_version, (unsigned))                                                           \
    X(void *, elf_begin, (int, int, void *))                                                       \
    X(int, elf_end, (void *))                                                                      \
    X(void *, dwarf_begin_elf, (void *, int, void *))                                              \
    X(ptrdiff_t, dwelf_dwarf_gnu_debugaltlink, (void *, const char **, const void **))             \
    X(int, dwarf_end, (void *))                                                                    \
    X(int, dwarf_get_units, (void *, void *, void **, void *, void *, vp_die *, vp_die *))         \
    X(ptrdiff_t, dwarf_ranges, (vp_die *, ptrdiff_t, uint64_t *, uint64_t *, uint64_t *))          \
    X(int, dwarf_haspc, (vp_die *, uint64_t))                                                      \
    X(int, dwarf_tag, (vp_die *))                                                                  \
    X(int, dwarf_child, (vp_die *, vp_die *))                                                      \
    X(int, dwarf_siblingof, (vp_die *, vp_die *))                                                  \
    X(vp_attribute *, dwarf_attr_integrate, (vp_die *, unsigned, vp_attribute *))                  \
    X(const char *, dwarf_formstring, (vp_attribute *))                                            \
    X(int, dwarf_formudata, (vp_attribute *, uint64_t *))                                          \
    X(vp_die *, dwarf_cu_die, (void *, vp_die *, void *, void *, void *, void *, void *, void *))  \
    X(int, dwarf_getsrcfiles, (vp_die *, void **, size_t *))                                       \
    X(const char *, dwarf_filesrc, (void *, size_t, void *, void *))                               \
    X(void *, dwarf_getsrc_die, (vp_die *, uint64_t))                                              \
    X(int, dwarf_lineno, (void *, int *))                                                          \
    X(const char *, dwarf_linesrc, (void *, void *, void *))

typedef struct {
#define VP_MEMBER(result, name, parameters) result(*name) parameters; /* NOLINT */
    VP_LIBDW_FUNCTIONS(VP_MEMBER)
#undef VP_MEMBER
} vp_libdw;

enum { VP_ELF_READ = 1, VP_ELF_READ_MMAP = 8 };

enum {
    VP_TAG_CLASS = 0x02,
    VP_TAG_ENUMERATION = 0x04,
    VP_TAG_BLOCK = 0x0b,
    VP_TAG_STRUCTURE = 0x13,
    VP_TAG_INLINED = 0x1d,
    VP_TAG_MODULE = 0x1e,
    VP_TAG_FUNCTION = 0x2e,
    VP_TAG_NAMESPACE = 0x39,
};

enum {
    VP_AT_NAME = 0x03,
    VP_AT_BUILD_FOLDER = 0x1b,
    VP_AT_DECL_FILE = 0x3a,
    VP_AT_DECL_LINE = 0x3b,
    VP_AT_CALL_FILE = 0x58,
    VP_AT_CALL_LINE = 0x59,
    VP_AT_LINKAGE_NAME = 0x6e,
};

/* False when libdw is not installed. */
bool vp_libdw_load(vp_libdw *dw);
