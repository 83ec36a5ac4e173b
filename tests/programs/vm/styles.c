/* VMs of several styles, picked by the argument. Each spends a quarter of its time in `light`, and
 * the rest in `heavy`. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <vmprof.h>

static vmprof_code root, light, heavy;

static __attribute__((noinline)) void spin(long rounds) {
    for (volatile long i = 0; i < rounds; i++) {
    }
}

static bool is_over(void) {
    return clock() > CLOCKS_PER_SEC;
}

static _Thread_local volatile sig_atomic_t wanted;
static _Thread_local volatile vmprof_code running;
static _Thread_local volatile bool readable;

static bool request(void) {
    wanted = running != 0;
    return wanted;
}

static bool walk(vmprof_walk *reading) {
    if (!reading->on_thread || !running)
        return true;
    if (!readable)
        abort();
    vmprof_walk_frame(reading, running, 5, 0);
    vmprof_walk_frame(reading, root, 7, 0);
    return true;
}

static void poll_safe_point(void) {
    if (wanted) {
        wanted = 0;
        readable = true;
        vmprof_safe_point();
        readable = false;
    }
}

static void *run_with_safe_points(void *unused) {
    vmprof_safe_point(); /* nobody asked, which is harmless */
    while (!is_over()) {
        running = light;
        spin(100000);
        poll_safe_point();
        running = heavy;
        spin(300000);
        poll_safe_point();
    }
    return unused;
}

static void safe_points(void) {
    static const vmprof_vm vm = {
        .size = sizeof vm, .name = "toy", .walk = walk, .request_safe_point = request};
    pthread_t thread;
    if (vmprof_register_vm(&vm) != VMPROF_OK ||
        pthread_create(&thread, NULL, run_with_safe_points, NULL))
        abort();
    run_with_safe_points(NULL);
    pthread_join(thread, NULL);
}

static __attribute__((noinline)) void stackless(void) {
    vmprof_entry base, *frames = malloc(2 * sizeof *frames);
    if (!frames)
        abort();
    vmprof_enter(&base, 0);
    vmprof_enter(&frames[0], root);
    for (int round = 0; !is_over(); round++) {
        vmprof_enter(&frames[1], round % 4 ? heavy : light);
        spin(100000);
        vmprof_leave(&frames[1]);
    }
    vmprof_leave(&base);
    free(frames);
}

int main(int argc, char **argv) {
    vmprof_register_code(&(vmprof_code_info){"toy", "root", "a.toy", 1}, &root);
    vmprof_register_code(&(vmprof_code_info){"toy", "light", "a.toy", 2}, &light);
    vmprof_register_code(&(vmprof_code_info){"regex", "heavy", "a.toy", 3}, &heavy);
    if (argc > 1 && !strcmp(argv[1], "safe-points"))
        safe_points();
    else
        stackless();
    return 0;
}
