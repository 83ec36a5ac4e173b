#include "profile/origin.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

/* What follows the folder whose name holds `part`; NULL if there is none. */
static const char *inside(const char *path, const char *part) {
    const char *found = strstr(path, part);
    found = found ? strpbrk(found + strlen(part) - 1, "/\\") : NULL;
    return found ? found + 1 : NULL;
}

/* On Windows the standard library is in a folder called Lib or lib, as is much other code. */
static const char STANDARD_MODULES[] =
    " abc aifc annotationlib argparse ast asynchat asyncio asyncore base64 bdb binhex bisect bz2 "
    "cProfile calendar cgi cgitb chunk cmd code codecs codeop collections colorsys compileall "
    "compression concurrent configparser contextlib contextvars copy copyreg csv ctypes "
    "dataclasses datetime dbm decimal difflib dis distutils doctest email encodings ensurepip "
    "enum filecmp fileinput fnmatch fractions ftplib functools genericpath getopt getpass gettext "
    "glob graphlib gzip hashlib heapq hmac html http idlelib imaplib imghdr imp importlib inspect "
    "io ipaddress json keyword lib2to3 linecache locale logging lzma mailbox mailcap mimetypes "
    "modulefinder msilib multiprocessing netrc nntplib ntpath nturl2path numbers opcode operator "
    "optparse os pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posixpath "
    "pprint profile profiling pstats py_compile pyclbr pydoc queue quopri random re reprlib "
    "rlcompleter runpy sched secrets selectors shelve shlex shutil signal site smtpd smtplib "
    "sndhdr socket socketserver sqlite3 sre_compile sre_constants sre_parse ssl stat statistics "
    "string stringprep struct subprocess sunau symtable sysconfig tabnanny tarfile telnetlib "
    "tempfile textwrap threading timeit tkinter token tokenize tomllib trace traceback "
    "tracemalloc turtle types typing unittest urllib uu uuid venv warnings wave weakref "
    "webbrowser wsgiref xdrlib xml xmlrpc zipapp zipfile zipimport zoneinfo ";

static bool starts_with_standard_module(const char *path) {
    char word[32];
    snprintf(word, sizeof word, " %.*s ", (int)strcspn(path, "./\\"), path);
    return path[0] == '_' ? path[1] != '_' : strstr(STANDARD_MODULES, word) != NULL;
}

static const char *inside_windows_library(const char *path) {
    static const char *const folders[] = {"\\Lib\\", "\\lib\\", "/Lib/", "/Lib\\"};
    for (size_t i = 0; i < VP_COUNT(folders); i++)
        for (const char *part = path; (part = inside(part, folders[i]));)
            if (starts_with_standard_module(part))
                return part;
    return NULL;
}

static const char *library_part(const char *path, vp_origin *origin) {
    static const char *const packages[] = {"site-packages", "dist-packages"};
    static const char *const standard[] = {"/lib/python3", "/lib64/python3", "/lib/python2",
                                           "/lib/pypy", "/lib-python/3"};
    const char *part = NULL;
    for (size_t i = 0; !part && i < VP_COUNT(packages); i++)
        part = inside(path, packages[i]);
    *origin = part ? VP_ORIGIN_PACKAGE : VP_ORIGIN_STANDARD;
    for (size_t i = 0; !part && i < VP_COUNT(standard); i++)
        part = inside(path, standard[i]);
    part = part ? part : inside_windows_library(path);
    return part ? part : vp_starts_with(path, "<frozen ") ? path : NULL;
}

/* The few lines that an installer writes to start a package's command, such as bin/gunicorn. */
static bool is_launcher(const vp_function *function) {
    const char *name = vp_base_name(function->file);
    size_t folder = (size_t)(name - function->file);
    bool is_in_bin =
        folder >= 4 && !strncmp(name - 4, "bin/", 4) && (folder == 4 || name[-5] == '/');
    return !strcmp(function->name, "<module>") &&
           ((is_in_bin && !vp_ends_with(name, ".py")) ||
            vp_ends_with(function->file, ".exe\\__main__.py"));
}

/* Libraries name the code that they generate "<something>". So do interactive prompts, but that
 * code is the user's. */
static bool is_generated(const char *file) {
    return *file == '<' && strcmp(file, "<string>") != 0 && strcmp(file, "<console>") != 0 &&
           !vp_starts_with(file, "<stdin") && !strstr(file, "python-input-") &&
           strcmp(file, VP_SHIPPED_FILE) != 0;
}

/* `python -c` is how multiprocessing and pytest-xdist start their workers, and dataclasses and
 * named tuples make their methods from strings. */
static bool is_standard_string(const vp_function *function) {
    return !strcmp(function->file, "<string>") &&
           (!strcmp(function->name, "<module>") || !strcmp(function->name, "<lambda>") ||
            vp_starts_with(function->name, "__"));
}

/* Our own front lies under the program wherever it is installed. */
static bool is_ours(const char *file) {
    return strstr(file, "/vmprof/_") || strstr(file, "\\vmprof\\_");
}

vp_origin vp_origin_of(const vp_function *function) {
    vp_origin origin;
    if (!vp_is_vm_function(function))
        return VP_ORIGIN_OTHER;
    if (is_ours(function->file) || is_standard_string(function))
        return VP_ORIGIN_STANDARD;
    if (library_part(function->file, &origin))
        return origin;
    return is_launcher(function) || is_generated(function->file) ? VP_ORIGIN_PACKAGE
                                                                 : VP_ORIGIN_USER;
}

bool vp_is_installed_module(const char *path) {
    static const char *const folders[] = {"/lib/", "/lib64/", "/usr/bin/", "\\DLLs\\",
                                          "\\System32\\"};
    static const char *const names[] = {"python", "libpython", "pypy", "libpypy", "lua", "[vdso]"};
    vp_origin origin;
    bool found = library_part(path, &origin);
    for (size_t i = 0; i < VP_COUNT(folders); i++)
        found = found || strstr(path, folders[i]);
    for (size_t i = 0; i < VP_COUNT(names); i++)
        found = found || vp_starts_with(vp_base_name(path), names[i]);
    return found;
}

/* Gives the package that `name` begins with a new origin. False if none of its functions ran. */
static bool mark_package(const vp_profile *profile, const char *name, vp_origin origin,
                         uint8_t *origins) {
    size_t length = strcspn(name, ".]");
    bool found = false;
    for (size_t id = 1; id < profile->functions.count; id++) {
        const char *path = vp_short_path(profile->functions.items[id].file);
        if (origins[id] == VP_ORIGIN_PACKAGE && strcspn(path, "./\\") == length && path[length] &&
            !strncmp(path, name, length)) {
            origins[id] = (uint8_t)origin;
            found = true;
        }
    }
    return found;
}

/* A command need not have its package's name, but its launcher imports little else. */
static void mark_program(const vp_profile *profile, vp_origin origin, uint8_t *origins) {
    /* Each try looks at every function, and the program is among the first to start. */
    enum { MOST_TRIES = 16 };
    const vp_stack *stacks = profile->stacks.items;
    int tries = 0;
    for (size_t id = 1; id < profile->stacks.count && tries < MOST_TRIES; id++) {
        const char *name = vp_frame_function(profile, stacks[id].frame)->name;
        if (stacks[id].parent && vp_starts_with(name, VP_IMPORT_MARKER) &&
            is_launcher(vp_frame_function(profile, stacks[stacks[id].parent].frame))) {
            tries++;
            if (mark_package(profile, name + strlen(VP_IMPORT_MARKER), origin, origins))
                return;
        }
    }
    for (size_t id = 1; id < VP_MIN(profile->processes.count, (size_t)MOST_TRIES); id++) {
        const char *command = profile->processes.items[id].command, *space = strrchr(command, ' ');
        if (!vp_ends_with(command, ".py") &&
            mark_package(profile, space ? space + 1 : command, origin, origins))
            return;
    }
}

/* A program such as a server or a test runner is only the host of the user's code. A little of
 * that, such as a file of settings, does not make it one. */
static bool runs_users_code(const vp_profile *profile, const uint8_t *origins, bool *in_users) {
    for (size_t id = 1; id < profile->stacks.count; id++) {
        vp_stack stack = profile->stacks.items[id];
        in_users[id] = in_users[stack.parent] ||
                       origins[profile->frames.items[stack.frame].function] == VP_ORIGIN_USER;
    }
    uint64_t ns[2] = {0};
    for (size_t i = 0; i < profile->samples.count; i++)
        if (profile->samples.items[i].state == VP_STATE_RUNNING)
            ns[in_users[profile->samples.items[i].stack]] += profile->samples.items[i].weight_ns;
    return ns[true] > ns[false] / 50;
}

/* The string is the user's where they typed `python -c` themselves. */
static void adopt_typed_code(const vp_profile *profile, uint8_t *origins) {
    const char *command = profile->processes.items[profile->processes.count > 1].command;
    if (!vp_starts_with(command, "py") || !vp_ends_with(command, " -c"))
        return;
    for (size_t id = 1; id < profile->functions.count; id++)
        if (is_standard_string(&profile->functions.items[id]) &&
            *profile->functions.items[id].name == '<')
            origins[id] = VP_ORIGIN_USER;
}

uint8_t *vp_origins_of(const vp_profile *profile) {
    uint8_t *origins = calloc(profile->functions.count, sizeof *origins);
    bool *in_users = calloc(profile->stacks.count, sizeof *in_users);
    if (origins && in_users) {
        for (size_t id = 1; id < profile->functions.count; id++)
            origins[id] = (uint8_t)vp_origin_of(&profile->functions.items[id]);
        adopt_typed_code(profile, origins);
        bool is_host = runs_users_code(profile, origins, in_users);
        mark_program(profile, is_host ? VP_ORIGIN_HOST : VP_ORIGIN_USER, origins);
        for (size_t id = 1; id < profile->functions.count; id++)
            if (origins[id] == VP_ORIGIN_PACKAGE && is_launcher(&profile->functions.items[id]))
                origins[id] = VP_ORIGIN_STANDARD;
    } else {
        free(origins);
        origins = NULL;
    }
    free(in_users);
    return origins;
}

bool vp_is_system_library(const char *path) {
    static const char *const names[] = {
        "libc.",  "libc-",     "libpthread", "ld-",      "libthr.",  "libstdc++", "libc++",
        "[vdso]", "libsystem", "ntdll.",     "kernel32", "KERNEL32", "ucrtbase"};
    for (size_t i = 0; i < VP_COUNT(names); i++)
        if (vp_starts_with(vp_base_name(path), names[i]))
            return true;
    return false;
}

const char *vp_library_path(const char *path) {
    vp_origin origin;
    return library_part(path, &origin);
}

const char *vp_short_path(const char *path) {
    const char *part = vp_library_path(path);
    if (part)
        return part;
    part = vp_base_name(path);
    /* Every package has files such as __init__.py, so their name alone identifies nothing. */
    if (part > path && vp_starts_with(part, "__"))
        for (part--; part > path && part[-1] != '/' && part[-1] != '\\';)
            part--;
    return part;
}
