/* Runs in the signal handler. */
#include "recorder/hooks/blocking.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "platform/linux/kernel.h"
#include "recorder/linux/call_timer.h"

typedef enum {
    OTHER,
    LOCK,    /* it sleeps on its first argument */
    WRITE,   /* it sends as many bytes as its third argument says, from its second */
    GATHER,  /* it sends from several buffers, or from a file */
    RECEIVE, /* its fourth argument may tell it to wait for all the bytes */
    SCATTER, /* its third argument may */
} call_kind;

// clang-format off
#define BLOCKING_FUNCTIONS(X) \
    X(read, OTHER) X(readv, OTHER) X(pread, OTHER) X(pread64, OTHER) X(__read_chk, OTHER) \
    X(write, WRITE) X(writev, GATHER) X(pwrite, OTHER) X(pwrite64, OTHER) \
    X(fsync, OTHER) X(fdatasync, OTHER) \
    X(recv, RECEIVE) X(recvfrom, RECEIVE) X(recvmsg, SCATTER) X(__recv_chk, OTHER) \
    X(send, WRITE) X(sendto, WRITE) X(sendmsg, GATHER) \
    X(sendfile, GATHER) X(sendfile64, GATHER) X(splice, GATHER) \
    X(accept, OTHER) X(accept4, OTHER) X(connect, OTHER) \
    X(poll, OTHER) X(ppoll, OTHER) X(__poll_chk, OTHER) X(select, OTHER) X(pselect, OTHER) \
    X(epoll_wait, OTHER) X(epoll_pwait, OTHER) \
    X(nanosleep, OTHER) X(clock_nanosleep, OTHER) X(usleep, OTHER) \
    X(sem_wait, LOCK) X(sem_timedwait, LOCK) X(sem_clockwait, LOCK) \
    X(pthread_cond_wait, LOCK) X(pthread_cond_timedwait, LOCK) X(pthread_cond_clockwait, LOCK) \
    X(pthread_barrier_wait, LOCK) X(pthread_join, LOCK)
// clang-format on

#define CLOCK_FUNCTIONS(X) X(clock_gettime, OTHER) X(gettimeofday, OTHER)

/* Each takes at most six integers or pointers and returns an integer, all in registers. So one
 * type serves for them all. */
typedef long library_function(long, long, long, long, long, long);

#define NUMBER(name, kind) NUMBER_OF_##name,
enum { LAST_ELSEWHERE = VP_TIMED_ELSEWHERE - 1, BLOCKING_FUNCTIONS(NUMBER) TIMED_COUNT };
_Static_assert((int)TIMED_COUNT <= (int)VP_MAX_TIMED_FUNCTIONS, "the timer has room for each");

/* The reference is weak, since an older C library lacks some of them. */
#define ORIGINAL(name, kind)                                                                       \
    extern library_function linked_##name __asm__(#name) __attribute__((weak));                    \
    static library_function *original_##name = linked_##name;
BLOCKING_FUNCTIONS(ORIGINAL)
CLOCK_FUNCTIONS(ORIGINAL)

/* A pause from outside cuts a long write short, as a signal would, so the rest is sent here. */
static long write_through_pauses(library_function *function, const long *words) {
    for (long written = 0;;) {
        unsigned pauses = vp_own_call_timer.pauses;
        long result = function(words[0], words[1] + written, words[2] - written, words[3], words[4],
                               words[5]);
        if (result <= 0)
            return written ? written : result;
        written += result;
        if (written >= words[2] || pauses == vp_own_call_timer.pauses)
            return written;
    }
}

/* A pause cuts these short too. A second call could repeat or merge what must stay apart. */
static inline bool is_fragile(call_kind kind, long third, long fourth) {
    return kind == GATHER || (kind == RECEIVE && fourth & MSG_WAITALL) ||
           (kind == SCATTER && third & MSG_WAITALL);
}

static VP_NOINLINE long call_timed(library_function *function, unsigned number, call_kind kind,
                                   const long *words) {
    bool is_timed = vp_call_begin(number);
    long result = kind == WRITE
                      ? write_through_pauses(function, words)
                      : function(words[0], words[1], words[2], words[3], words[4], words[5]);
    if (is_timed)
        vp_call_end(number, (const void *)function, kind == LOCK ? (uintptr_t)words[0] : 0);
    return result;
}

#define TIMING_HOOK(name, kind)                                                                    \
    static long hook_##name(long a, long b, long c, long d, long e, long f) {                      \
        if (is_fragile(kind, c, d))                                                                \
            vp_own_call_timer.status.must_not_pause = true;                                        \
        if (((kind) != WRITE || c <= PIPE_BUF) && vp_call_is_untimed(NUMBER_OF_##name))            \
            return original_##name(a, b, c, d, e, f);                                              \
        return call_timed(original_##name, NUMBER_OF_##name, kind, (long[]){a, b, c, d, e, f});    \
    }
BLOCKING_FUNCTIONS(TIMING_HOOK)

long vp_call_futex(const long *words) {
    int operation = (int)words[1] & (VP_FUTEX_PRIVATE - 1);
    bool is_timed = (operation == VP_FUTEX_WAIT || operation == VP_FUTEX_WAIT_BITSET) &&
                    !vp_call_is_untimed(VP_TIMED_FUTEX) && vp_call_begin(VP_TIMED_FUTEX);
    long result =
        vp_libc.syscall(SYS_futex, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (is_timed)
        vp_call_end(VP_TIMED_FUTEX, (const void *)vp_libc.syscall, (uintptr_t)words[0]);
    return result;
}

#define COUNTING_HOOK(name, kind)                                                                  \
    static long hook_##name(long a, long b, long c, long d, long e, long f) {                      \
        vp_own_call_timer.status.clock_reads++;                                                    \
        return original_##name(a, b, c, d, e, f);                                                  \
    }
CLOCK_FUNCTIONS(COUNTING_HOOK)

#define ROW(name, kind) {#name, (void *)hook_##name, (void **)&original_##name},
const vp_hook vp_blocking_hooks[] = {BLOCKING_FUNCTIONS(ROW) CLOCK_FUNCTIONS(ROW){0}};
