/* What DbgHelp knows: the names and lines in a .pdb file, and how MSVC decorates C++ names. */
#include <ctype.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "symbols/lines.h"
#include "symbols/names.h"
#include "symbols/pe/file.h"

#include <dbghelp.h>

static struct {
    DWORD(WINAPI *set_options)(DWORD);
    BOOL(WINAPI *begin)(HANDLE, PCWSTR, BOOL);
    BOOL(WINAPI *end)(HANDLE);
    DWORD64(WINAPI *load)(HANDLE, HANDLE, PCWSTR, PCWSTR, DWORD64, DWORD, void *, DWORD);
    BOOL(WINAPI *symbol)(HANDLE, DWORD64, DWORD64 *, SYMBOL_INFO *);
    BOOL(WINAPI *line)(HANDLE, DWORD64, DWORD *, IMAGEHLP_LINEW64 *);
    DWORD(WINAPI *undecorate)(PCSTR, PSTR, DWORD, DWORD);
} help;

/* DbgHelp is for one thread at a time. */
static SRWLOCK lock = SRWLOCK_INIT;

static bool find(void *pointer, const char *name) {
    vp_any_function function = vp_system_function(L"dbghelp.dll", name);
    memcpy(pointer, (void *)&function, sizeof function);
    return function;
}

static bool load_help(void) {
    return help.undecorate ||
           (find((void *)&help.set_options, "SymSetOptions") &&
            find((void *)&help.begin, "SymInitializeW") && find((void *)&help.end, "SymCleanup") &&
            find((void *)&help.load, "SymLoadModuleExW") &&
            find((void *)&help.symbol, "SymFromAddr") &&
            find((void *)&help.line, "SymGetLineFromAddrW64") &&
            find((void *)&help.undecorate, "UnDecorateSymbolName"));
}

/* DbgHelp wants a process's handle, but takes any unique value. It is given this object's address.
 */
struct vp_lines {
    DWORD64 base;
    VP_ARRAY(char *) texts;
};

/* A profile may come from anywhere, and to open a path on a share is to contact its server. */
static bool has_local_debug_file(const vp_module *module) {
    vp_pe_file file;
    if (!isalpha((uint8_t)module->path[0]) || module->path[1] != ':' || strchr(module->path, ';') ||
        !vp_pe_has_debug_file(module->path) || !vp_pe_open(&file, module))
        return false;
    vp_pe_close(&file);
    return true;
}

vp_lines *vp_lines_open(const vp_module *module, bool copy) {
    enum { ANY_BASE = 0x10000000 };
    (void)copy; /* a file that is mapped cannot be cut short */
    vp_lines *lines = has_local_debug_file(module) ? calloc(1, sizeof *lines) : NULL;
    if (!lines)
        return NULL;
    vp_wide path, folder;
    vp_widen(&path, module->path);
    wchar_t *last_slash = wcsrchr(vp_widen(&folder, module->path), L'\\');
    if (last_slash)
        *last_slash = 0;
    AcquireSRWLockExclusive(&lock);
    if (load_help()) {
        /* The folder alone is searched: no symbol server, and no path that the module names. */
        help.set_options(SYMOPT_LOAD_LINES | SYMOPT_UNDNAME | SYMOPT_IGNORE_CVREC |
                         SYMOPT_IGNORE_NT_SYMPATH | SYMOPT_EXACT_SYMBOLS |
                         SYMOPT_FAIL_CRITICAL_ERRORS | SYMOPT_NO_PROMPTS);
        if (help.begin(lines, folder.text, FALSE) &&
            !(lines->base = help.load(lines, NULL, path.text, NULL, ANY_BASE, 0, NULL, 0)))
            help.end(lines);
    }
    ReleaseSRWLockExclusive(&lock);
    if (lines->base)
        return lines;
    free(lines);
    return NULL;
}

void vp_lines_close(vp_lines *lines) {
    if (!lines)
        return;
    AcquireSRWLockExclusive(&lock);
    help.end(lines);
    ReleaseSRWLockExclusive(&lock);
    for (size_t i = 0; i < lines->texts.count; i++)
        free(lines->texts.items[i]);
    vp_array_free(&lines->texts);
    free(lines);
}

static const char *keep(vp_lines *lines, const char *text) {
    char *copy = _strdup(text);
    if (copy && vp_array_push(&lines->texts, copy))
        return copy;
    free(copy);
    return "";
}

size_t vp_lines_find(vp_lines *lines, uint32_t address, vp_source_frame frames[VP_MAX_INLINED]) {
    union {
        SYMBOL_INFO info;
        char with_name[sizeof(SYMBOL_INFO) + VP_MAX_NAME];
    } symbol = {.info = {sizeof(SYMBOL_INFO), .MaxNameLen = VP_MAX_NAME - 1}};
    IMAGEHLP_LINEW64 line = {sizeof line}, first = {sizeof first};
    DWORD64 into_function;
    DWORD into_line;
    char file[VP_MAX_NAME];
    AcquireSRWLockExclusive(&lock);
    /* Without a line, the symbol may be no more than the nearest export. */
    bool found = help.symbol(lines, lines->base + address, &into_function, &symbol.info) &&
                 help.line(lines, symbol.info.Address, &into_line, &first);
    if (found) {
        frames[0] = (vp_source_frame){keep(lines, symbol.info.Name),
                                      keep(lines, vp_narrow(file, sizeof file, first.FileName)),
                                      first.LineNumber};
        if (help.line(lines, lines->base + address, &into_line, &line))
            frames[0].line = line.LineNumber;
    }
    ReleaseSRWLockExclusive(&lock);
    return found;
}

struct vp_demangler {
    char name[VP_MAX_NAME];
};

vp_demangler *vp_demangler_new(void) {
    return malloc(sizeof(vp_demangler));
}

void vp_demangler_free(vp_demangler *demangler) {
    free(demangler);
}

bool vp_demangle_in_process(const char *symbol, vp_buffer *name) {
    return vp_demangle_rust(symbol, name);
}

bool vp_demangle(vp_demangler *demangler, const char *symbol, vp_buffer *name) {
    if (symbol[0] != '?')
        return vp_demangle_rust(symbol, name);
    AcquireSRWLockExclusive(&lock);
    bool known = load_help() && help.undecorate(symbol, demangler->name, sizeof demangler->name,
                                                UNDNAME_NAME_ONLY);
    ReleaseSRWLockExclusive(&lock);
    if (known)
        vp_buffer_add_text(name, demangler->name);
    return known;
}
