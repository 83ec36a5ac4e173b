/* `vmprof record` and `vmprof attachable` preload this into every process of a run. By then
 * libvmprof, which it links, has begun to record or to listen for `vmprof attach`. All that is left
 * is to find the interpreter that the process holds. */
#include "recorder/bindings.h"
#include "recorder/settings.h"

__attribute__((constructor)) static void find_interpreters(void) {
    if (vmprof_is_enabled() || vp_environment_allows_attach())
        vmprof_find_interpreters_(NULL);
}
