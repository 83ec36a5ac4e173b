/* Makes a walker of the callbacks that a VM registers. */
#include <stdlib.h>

#include "recorder/api.h"
#include "recorder/result.h"
#include "recorder/vms.h"

typedef struct {
    vp_walker base;
    vp_walker_methods methods; /* only those that the VM has */
    const vmprof_vm *vm;
} callback_walker;

static const vmprof_vm *vm_of(vp_walker *self) {
    return ((callback_walker *)self)->vm;
}

static bool call_walk(vp_walker *self, vmprof_walk *walk) {
    return vm_of(self)->walk(walk);
}

static bool call_request_safe_point(vp_walker *self) {
    return vm_of(self)->request_safe_point();
}

static void call_begin(vp_walker *self) {
    vm_of(self)->begin();
}

static void call_end(vp_walker *self) {
    vm_of(self)->end();
}

static uint32_t call_line(vp_walker *self, const vmprof_code_info *code, uint32_t position) {
    return vm_of(self)->line(code, position);
}

static const char *call_full_name(vp_walker *self, const vmprof_code_info *code) {
    return vm_of(self)->full_name(code);
}

static const char *call_native_name(vp_walker *self, vmprof_walk *walk, uintptr_t function,
                                    const char *symbol) {
    (void)walk;
    return vm_of(self)->native_name((const void *)function, symbol);
}

static bool call_survey(vp_walker *self, vmprof_walk *walk, bool anew) {
    return vm_of(self)->survey(walk, anew);
}

vmprof_result vmprof_register_vm(const vmprof_vm *vm) {
    if (!vm || vm->size < sizeof *vm || !vm->name || !vm->name[0])
        return vp_refuse(VMPROF_INVALID, "a VM needs its size and a name");
    callback_walker *walker = malloc(sizeof *walker);
    if (!walker)
        return vp_refuse(VMPROF_NO_MEMORY, "out of memory");
#define IF_IT_HAS(callback) (vm->callback ? call_##callback : NULL)
    *walker =
        (callback_walker){{&walker->methods, vm->name, vm->description, (uintptr_t)vm->own_address},
                          {IF_IT_HAS(walk), IF_IT_HAS(request_safe_point), IF_IT_HAS(begin),
                           IF_IT_HAS(end), IF_IT_HAS(line), IF_IT_HAS(full_name),
                           IF_IT_HAS(native_name), .scan_tasks = IF_IT_HAS(survey)},
                          vm};
    vp_collect_on_thread();
    if (vp_register_walker(&walker->base))
        return VMPROF_OK;
    free(walker);
    if (vp_walker_named(&vp_own_walkers, vm->name))
        return vp_refuse(VMPROF_WRONG_STATE, "a VM named %s is already registered", vm->name);
    return vp_refuse(VMPROF_UNSUPPORTED, "a process can have at most %d VMs", VP_MAX_WALKERS);
}
