/* A VM whose count of suspended stacks never ends. It works for a second, and is killed. */
#include <signal.h>
#include <time.h>
#include <vmprof.h>

static bool survey(vmprof_walk *walk, bool anew) {
    (void)anew;
    while (!nanosleep(&(struct timespec){0, 1000000}, NULL))
        vmprof_walk_refresh(walk);
    return false;
}

int main(void) {
    static const vmprof_vm vm = {.size = sizeof vm, .name = "slow", .survey = survey};
    vmprof_register_vm(&vm);
    while (clock() < CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 1000000; i++) {
        }
    return raise(SIGKILL);
}
