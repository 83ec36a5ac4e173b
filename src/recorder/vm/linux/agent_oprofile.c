/* OProfile, through its libopagent. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "recorder/vm/linux/agents.h"

typedef struct {
    unsigned long address;
    unsigned line;
    const char *file;
} debug_line_info;

static struct {
    void *(*open)(void);
    int (*close)(void *agent);
    int (*write_code)(void *agent, const char *name, uint64_t address, const void *code,
                      unsigned size);
    int (*write_lines)(void *agent, const void *code, size_t count, const debug_line_info *lines);
    int (*unload)(void *agent, uint64_t address);
} op;

static void *handle;

static void load(void) {
    /* It installs itself off the loader's path. */
    static const char *const places[] = {"libopagent.so.1", "/usr/$LIB/oprofile/libopagent.so.1",
                                         "/usr/lib/oprofile/libopagent.so.1",
                                         "/usr/local/lib/oprofile/libopagent.so.1"};
    void *library = NULL;
    for (size_t i = 0; i < VP_COUNT(places) && !library; i++)
        library = dlopen(places[i], RTLD_NOW);
    if (!library) {
        dlerror(); /* not the program's error */
        return;
    }
    *(void **)&op.open = dlsym(library, "op_open_agent");
    *(void **)&op.close = dlsym(library, "op_close_agent");
    *(void **)&op.write_code = dlsym(library, "op_write_native_code");
    *(void **)&op.write_lines = dlsym(library, "op_write_debug_line_info");
    *(void **)&op.unload = dlsym(library, "op_unload_native_code");
}

static bool is_available(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return op.open && op.close && op.write_code && op.write_lines && op.unload;
}

/* A forked child drops the handle that it inherited: closing it would end the parent's file. */
static bool open_agent(vp_error *error) {
    handle = op.open();
    return handle || vp_fail_system(error, "op_open_agent failed");
}

static bool add_lines(const vp_agent_code *code, vp_error *error) {
    debug_line_info *lines = calloc(code->line_count, sizeof *lines);
    if (!lines)
        return vp_fail_memory(error);
    for (size_t i = 0; i < code->line_count; i++)
        lines[i] =
            (debug_line_info){code->lines[i].address, code->lines[i].line, code->lines[i].file};
    bool done = op.write_lines(handle, code->start, code->line_count, lines) == 0 ||
                vp_fail_system(error, "op_write_debug_line_info failed");
    free(lines);
    return done;
}

static bool add_code(const vp_agent_code *code, vp_error *error) {
    if (op.write_code(handle, code->name, (uintptr_t)code->start, code->start,
                      (unsigned)code->size))
        return vp_fail_system(error, "op_write_native_code failed");
    return !code->line_count || add_lines(code, error);
}

static bool remove_code(uintptr_t start, vp_error *error) {
    return op.unload(handle, start) == 0 || vp_fail_system(error, "op_unload_native_code failed");
}

static bool close_agent(vp_error *error) {
    return op.close(handle) == 0 || vp_fail_system(error, "op_close_agent failed");
}

const vp_agent vp_oprofile_agent = {"OProfile", is_available, open_agent,
                                    add_code,   remove_code,  close_agent};
