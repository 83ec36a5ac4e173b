/* Loads Python with dlopen, as a PyInstaller program does, and unloads it when it has ended.
 *
 * usage: loader LIBPYTHON before|after|outside SCRIPT
 * The word says when the profiler first looks: before Python is initialised, or after. A reader
 * from outside is told that it is loaded, and answers with a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CALL(library, type, name) ((type)unseen_dlsym(library, name))

/* The profiler may look from inside the program's own allocator, so it must not call it. */
static _Thread_local bool is_looking;
void *__libc_malloc(size_t size);

void *malloc(size_t size) {
    if (is_looking)
        abort();
    return __libc_malloc(size);
}

/* It does so when the program calls dlsym by name. */
static void let_profiler_look(void *python) {
    is_looking = true;
    void *volatile function = dlsym(python, "Py_GetVersion");
    is_looking = false;
    (void)function;
}

static void spin(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) {
    }
}

int main(int count, char **arguments) {
    void *(*unseen_dlsym)(void *, const char *) = dlsym(RTLD_DEFAULT, "dlsym");
    void *python = count == 4 ? dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!python)
        return 2;
    if (!strcmp(arguments[2], "outside")) {
        puts("loaded");
        fflush(stdout);
        getchar();
    }
    if (!strcmp(arguments[2], "before"))
        let_profiler_look(python);
    spin();
    CALL(python, void (*)(void), "Py_Initialize")();
    let_profiler_look(python);
    int failed = CALL(python, int (*)(const char *), "PyRun_SimpleString")(arguments[3]);
    CALL(python, void (*)(void), "Py_Finalize")();
    dlclose(python);
    spin();
    return failed != 0;
}
