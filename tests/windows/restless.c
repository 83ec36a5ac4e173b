/* restless CYCLES: starts and ends recordings amid threads that hold the locks of the heap, the
 * loader and the function tables. The last recording is longer, and stays in out.vmprof. */
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>

#include "vmprof.h"

static volatile bool stop;
static vmprof_code codes[3];

static void allocate(void) {
    for (size_t size = 1; size < 1 << 20; size *= 2) {
        void *volatile memory = malloc(size);
        free(memory);
    }
}

static int take_backtrace(void) {
    void *frames[32];
    return RtlCaptureStackBackTrace(0, 32, frames, NULL);
}

static void load_library(void) {
    HMODULE library = LoadLibraryA("libframes_plain.so");
    ((int (*)(int (*)(void)))(void (*)(void))GetProcAddress(library, "all_frames"))(take_backtrace);
    FreeLibrary(library);
}

static DWORD WINAPI live_briefly(void *unused) {
    (void)unused;
    allocate();
    return 0;
}

static void start_thread(void) {
    HANDLE thread = CreateThread(NULL, 0, live_briefly, NULL, 0, NULL);
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

static const struct {
    const char *name;
    void (*step)(void);
} JOBS[] = {{"allocating", allocate}, {"loading", load_library}, {"spawning", start_thread}};

static DWORD WINAPI work(void *number) {
    vmprof_entry entry;
    vmprof_enter(&entry, codes[(size_t)number]);
    while (!stop)
        JOBS[(size_t)number].step();
    vmprof_leave(&entry);
    return 0;
}

int main(int count, char **words) {
    HANDLE threads[3];
    for (size_t i = 0; i < 3; i++) {
        vmprof_register_code(&(vmprof_code_info){"job", JOBS[i].name, "jobs.vm"}, &codes[i]);
        threads[i] = CreateThread(NULL, 0, work, (void *)i, 0, NULL);
    }
    for (long left = count > 1 ? strtol(words[1], NULL, 10) : 1; left--;) {
        bool failed = vmprof_enable("out.vmprof", 1e-4, 0) != VMPROF_OK;
        Sleep(left ? left % 3 : 1500);
        if (failed || vmprof_disable() != VMPROF_OK) {
            puts(vmprof_error());
            return 1;
        }
    }
    stop = true;
    return (int)WaitForMultipleObjects(3, threads, TRUE, INFINITE);
}
