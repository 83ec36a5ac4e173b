/* Finds the extension module that was built for this very interpreter. */
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "platform/posix/program.h"
#include "recorder/preload/preload.h"
#include "recorder/settings.h"

static bool start_match(const char *folder, size_t length, const char *pattern) {
    vp_buffer path = {0};
    vp_add_glob_literal(&path, folder, length);
    vp_buffer_add_text(&path, pattern);
    glob_t matches = {0};
    bool started =
        !glob(vp_buffer_text(&path), 0, NULL, &matches) && vp_start_adapter(matches.gl_pathv[0]);
    globfree(&matches);
    vp_buffer_free(&path);
    return started;
}

static void say_what_to_install(int major, int minor, const char *flags, const char *program) {
    char sentence[VMPROF_MAX_TEXT];
    if (major == 3 && minor >= 10)
        snprintf(
            sentence, sizeof sentence,
            "Python %d.%d%s has only native frames, since vmprof-next is not installed for it: "
            "run `%s -m pip install .` in vmprof-next's source folder",
            major, minor, flags, program);
    else
        snprintf(sentence, sizeof sentence,
                 "Python %d.%d has only native frames: install Python 3.10 or later", major, minor);
    vmprof_add_caveat(sentence);
    /* The streams of the command's children are their own. */
    vp_settings settings;
    if (vp_settings_from_environment(&settings) && settings.root == (uint32_t)getpid())
        dprintf(STDERR_FILENO, "vmprof: %s\n", sentence);
}

void vp_start_cpython(const char *folder) {
    const char *version = ((const char *(*)(void))dlsym(RTLD_DEFAULT, "Py_GetVersion"))();
    char *rest;
    int major = (int)strtol(version, &rest, 10), minor = (int)strtol(rest + 1, NULL, 10);
    char flags[3], module[64], installed[128];
    snprintf(flags, sizeof flags, "%s%s", strstr(version, "free-threading") ? "t" : "",
             dlsym(RTLD_DEFAULT, "_Py_NegativeRefcount") ? "d" : "");
    snprintf(module, sizeof module, "/_capture.cpython-%d%d%s-*.so", major, minor, flags);
    snprintf(installed, sizeof installed, "../lib*/python*/*-packages/vmprof%s", module);

    /* Ours, or else the one in the environment that the interpreter or script was run from. */
    const char *program = vp_started_path();
    if (!start_match(folder, strlen(folder), module) &&
        !start_match(program, (size_t)(vp_base_name(program) - program), installed))
        say_what_to_install(major, minor, flags,
                            vp_starts_with(vp_base_name(program), "python") ? program : "python");
}
