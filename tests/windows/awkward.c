/* The counterparts of fixtures/hosts/awkward_posix.c and throwing.cpp. */
#include "../fixtures/hosts/awkward.h"

#include <setjmp.h>

#include "platform/windows/win32.h"

/* Counts the waits that ended for any reason but their timeout, or changed the thread's error. */
int count_interrupted_calls(int rounds) {
    int interrupted = 0;
    HANDLE never = CreateEventW(NULL, TRUE, FALSE, NULL);
    for (int round = 0; round < rounds; round++) {
        spin(0.0003);
        SetLastError(ERROR_CRC);
        interrupted += SleepEx(1, TRUE) != 0;
        interrupted += WaitForSingleObjectEx(never, 1, TRUE) != WAIT_TIMEOUT;
        interrupted += GetLastError() != ERROR_CRC;
    }
    CloseHandle(never);
    return interrupted;
}

int run_thread_on_smallest_stack(double seconds) {
    return run_threads(1, seconds, 1 << 16);
}

enum { PLANNED = 0x20000001 };

LONG CALLBACK work_in_handler(EXCEPTION_POINTERS *exception) {
    if (exception->ExceptionRecord->ExceptionCode != PLANNED)
        return EXCEPTION_CONTINUE_SEARCH;
    spin(0.01);
    return EXCEPTION_CONTINUE_EXECUTION;
}

void run_on_signal_stack(int times) {
    void *handler = AddVectoredExceptionHandler(TRUE, work_in_handler);
    for (int i = 0; i < times; i++)
        RaiseException(PLANNED, 0, 0, NULL);
    RemoveVectoredExceptionHandler(handler);
}

/* The nearest thing: stack that is set aside for the handler of an overflow. */
void run_beside_small_signal_stack(double seconds) {
    SetThreadStackGuarantee(&(ULONG){8192});
    spin(seconds);
}

void work_under_garbage(double seconds) {
    static char data[64];
    void *volatile *slot = (void **)__builtin_dwarf_cfa() - 1;
    void *caller = *slot;
    *slot = data + sizeof data / 2;
    spin(seconds);
    *slot = caller;
}

void CALLBACK work_in_coroutine(void *outside) {
    for (;;) {
        spin(0.01);
        SwitchToFiber(outside);
    }
}

/* Each has a stack that is unmapped as soon as it ends. */
void run_coroutines(int count) {
    void *outside = ConvertThreadToFiber(NULL);
    for (int i = 0; i < count; i++) {
        void *inside = CreateFiber(0, work_in_coroutine, outside);
        for (int turn = 0; turn < 2; turn++)
            SwitchToFiber(inside);
        DeleteFiber(inside);
    }
    ConvertFiberToThread();
}

/* longjmp() unwinds here as a throw does, through the system's function tables. */
int churn_exceptions(double seconds) {
    volatile int caught = 0;
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        for (volatile int i = 0; i < 1000; i++) {
            jmp_buf handler;
            if (!setjmp(handler))
                longjmp(handler, 1);
            caught++;
        }
    return caught;
}
