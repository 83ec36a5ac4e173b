/* A VM that can be read only at safe points, on a thread that is not the first. */
#include <stdlib.h>

#include "platform/windows/win32.h"
#include "vmprof.h"

static vmprof_code root, light, heavy;
static volatile vmprof_code running;
static volatile bool wanted;
static DWORD vm_thread;

static bool request(void) {
    return wanted = running != 0;
}

static bool walk(vmprof_walk *reading) {
    if (!reading->on_thread || reading->thread != vm_thread || !running)
        return true;
    if (GetCurrentThreadId() != vm_thread)
        abort();
    vmprof_walk_frame(reading, running, 5, 0);
    vmprof_walk_frame(reading, root, 7, 0);
    return true;
}

static void run(vmprof_code code, long rounds) {
    running = code;
    for (volatile long i = 0; i < rounds; i++) {
    }
    if (wanted) {
        wanted = false;
        vmprof_safe_point();
    }
}

static DWORD WINAPI interpret(void *unused) {
    (void)unused;
    vm_thread = GetCurrentThreadId();
    for (int round = 0; round < 3000; round++) {
        run(light, 100000);
        run(heavy, 300000);
    }
    return running = 0;
}

int main(void) {
    static const vmprof_vm vm = {
        .size = sizeof vm, .name = "toy", .walk = walk, .request_safe_point = request};
    vmprof_register_code(&(vmprof_code_info){"toy", "root", "a.toy", 1}, &root);
    vmprof_register_code(&(vmprof_code_info){"toy", "light", "a.toy", 2}, &light);
    vmprof_register_code(&(vmprof_code_info){"toy", "heavy", "a.toy", 3}, &heavy);
    return vmprof_register_vm(&vm) ||
           WaitForSingleObject(CreateThread(NULL, 0, interpret, NULL, 0, NULL), INFINITE);
}
