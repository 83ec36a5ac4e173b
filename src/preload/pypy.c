/* Only PyPy's own sampler can read its frames. python/vmprof/_boot/ starts that, and ours stops. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "platform/system.h"
#include "preload/preload.h"
#include "vmprof.h"

/* Whether the interpreter's flags include -I, -E or -S. */
static bool skips_sitecustomize(void) {
    vp_buffer arguments = {0};
    vp_process_arguments(&arguments);
    const char *word = vp_buffer_text(&arguments), *end = word + arguments.size;
    bool skips = false, is_value = true; /* the first word is the program */
    for (; !arguments.failed && word < end; word += strlen(word) + 1) {
        if (is_value) {
            is_value = false;
        } else if (word[0] != '-' || !word[1] || !strcmp(word, "--")) {
            break;
        } else if (word[1] == '-') {
            is_value = !strcmp(word, "--jit") || !strcmp(word, "--check-hash-based-pycs");
        } else {
            const char *with_value = word + strcspn(word, "cmWX");
            skips |= word + strcspn(word, "IES") < with_value;
            if (*with_value == 'c' || *with_value == 'm')
                break;
            is_value = *with_value && !with_value[1];
        }
    }
    vp_buffer_free(&arguments);
    return skips;
}

void vp_start_pypy(const char *folder) {
    const char *others = getenv("PYTHONPATH");
    vp_buffer path = {0};
    vp_buffer_printf(&path, "%s/_boot", folder);
    if (access(vp_buffer_text(&path), X_OK) != 0) {
        vmprof_add_caveat(
            "PyPy has only native frames, since this vmprof was installed without its "
            "Python package: use the one from `pip install vmprof-next`");
    } else if (skips_sitecustomize()) {
        vmprof_add_caveat("PyPy has only native frames, since under -I, -E or -S its own sampler "
                          "cannot be started");
    } else {
        if (others && *others)
            vp_buffer_printf(&path, ":%s", others);
        if (!path.failed && setenv("PYTHONPATH", vp_buffer_text(&path), 1) == 0)
            vmprof_disable();
    }
    vp_buffer_free(&path);
}
