#include "capture/vms.h"

#include <string.h>

#include "capture/result.h"
#include "capture/session.h"

_Atomic(const vmprof_vm *) vp_vms[VP_MAX_VMS + 1];
static bool begun;

const vmprof_vm *vp_vm_named(const char *name) {
    const vmprof_vm *vm;
    for (unsigned i = 0; (vm = vp_vm_at(i)) && strcmp(vm->name, name) != 0; i++) {
    }
    return vm;
}

static vmprof_result add(const vmprof_vm *vm) {
    unsigned count = 0;
    while (vp_vm_at(count))
        count++;
    if (vp_vm_named(vm->name))
        return vp_refuse(VMPROF_WRONG_STATE, "a VM named %s is already registered", vm->name);
    if (count == VP_MAX_VMS)
        return vp_refuse(VMPROF_UNSUPPORTED, "a process can have at most %d VMs", VP_MAX_VMS);
    if (begun && vm->begin)
        vm->begin();
    atomic_store(&vp_vms[count], vm);
    return VMPROF_OK;
}

vmprof_result vmprof_register_vm(const vmprof_vm *vm) {
    if (!vm || vm->size < sizeof *vm || !vm->name || !vm->name[0])
        return vp_refuse(VMPROF_INVALID, "a VM needs its size and a name");
    vp_lock_take(&vp_session_lock);
    vmprof_result result = add(vm);
    vp_lock_release(&vp_session_lock);
    return result;
}

static void tell_all(bool begin) {
    const vmprof_vm *vm;
    for (unsigned i = 0; begun != begin && (vm = vp_vm_at(i)); i++) {
        void (*callback)(void) = begin ? vm->begin : vm->end;
        if (callback)
            callback();
    }
    begun = begin;
}

void vp_vms_begin(void) {
    tell_all(true);
}

void vp_vms_end(void) {
    tell_all(false);
}
