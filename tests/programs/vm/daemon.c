/* A VM with a callback, which becomes a daemon: it forks, and the child closes every descriptor. */
#include <time.h>
#include <unistd.h>
#include <vmprof.h>

static bool walk(vmprof_walk *given) {
    (void)given;
    return true;
}

__attribute__((noinline)) static void serve(void) {
    while (clock() < CLOCKS_PER_SEC / 2)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

int main(void) {
    static const vmprof_vm vm = {.size = sizeof vm, .name = "daemon", .walk = walk};
    vmprof_register_vm(&vm);
    pid_t parent = getpid();
    if (fork())
        return 0;
    while (getppid() == parent)
        usleep(1000);
    usleep(300000);
    for (int fd = 3; fd < 2000; fd++)
        close(fd);
    serve();
    return 0;
}
