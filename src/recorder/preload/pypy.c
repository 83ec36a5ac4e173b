/* Only PyPy's own sampler can read its frames. python/vmprof/_boot/ starts that in place of ours.
 */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "platform/system.h"
#include "recorder/settings.h"
#include "vmprof.h"

/* Only PyPy has it. */
VMPROF_API int pypy_main_startup(int, char **) __attribute__((weak));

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

/* libvmprof asks this as it is loaded, before it starts to record. */
VMPROF_API bool vmprof_preload_hands_over(void) {
    vp_settings settings;
    Dl_info own;
    if (!pypy_main_startup || !vp_settings_from_environment(&settings) ||
        !dladdr((void *)skips_sitecustomize, &own))
        return false;
    const char *others = getenv("PYTHONPATH");
    bool handed_over = false;
    vp_buffer path = {0};
    vp_buffer_add(&path, own.dli_fname, (size_t)(vp_base_name(own.dli_fname) - own.dli_fname));
    vp_buffer_add_text(&path, "_boot");
    if (access(vp_buffer_text(&path), X_OK) != 0) {
        vmprof_add_caveat("PyPy has only native frames, since this vmprof was installed without "
                          "its Python package: use the one from `pip install vmprof-next`");
    } else if (skips_sitecustomize()) {
        vmprof_add_caveat("PyPy has only native frames, since under -I, -E or -S its own sampler "
                          "cannot be started");
    } else {
        if (others && *others)
            vp_buffer_printf(&path, ":%s", others);
        handed_over = !path.failed && setenv("PYTHONPATH", vp_buffer_text(&path), 1) == 0;
    }
    vp_buffer_free(&path);
    return handed_over;
}
