#include "platform/linux/seccomp.h"

#include <elf.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"

bool vp_try_under_seccomp(bool (*attempt)(void)) {
    if (prctl(PR_GET_SECCOMP) <= 0)
        return attempt();
    /* A child that is to send no signal at its end is passed over by the program's wait(). */
    pid_t child = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0L); /* so that being killed leaves no core file */
        syscall(SYS_exit_group, !attempt());
    }
    int status = -1;
    while (child > 0 && syscall(SYS_wait4, child, &status, __WALL, NULL) < 0 && errno == EINTR) {
    }
    return !status;
}

/* The instructions that filters are written in. */
enum {
    LOAD_FIELD = 0x20,
    AND = 0x54,
    JUMP = 0x05,
    IF_EQUAL = 0x15,
    IF_GREATER = 0x25,
    IF_AT_LEAST = 0x35,
    IF_ANY_BIT = 0x45,
    RETURN = 0x06,
    CLASS = 7, /* the bits of a code that tell a jump or a return from the rest */
};

typedef struct {
    const vp_bpf_instruction *filter;
    size_t length;
    uint32_t number;
    unsigned steps_left;
} evaluation;

static vp_call_verdict verdict_of(uint32_t result) {
    enum { ERRNO = 0x0005, LOG = 0x7ffc, ALLOW = 0x7fff };
    uint32_t action = result >> 16;
    if (action == ALLOW || action == LOG)
        return VP_CALL_ALLOWED;
    return action == ERRNO ? VP_CALL_FAILS : VP_CALL_HARMS;
}

static uint32_t own_architecture(void) {
    const uint32_t little_endian_64_bit = 0xc0000000;
#ifdef __aarch64__
    return little_endian_64_bit | EM_AARCH64;
#else
    return little_endian_64_bit | EM_X86_64;
#endif
}

static bool holds(uint16_t test, uint32_t value, uint32_t operand) {
    return test == IF_EQUAL      ? value == operand
           : test == IF_GREATER  ? value > operand
           : test == IF_AT_LEAST ? value >= operand
                                 : value & operand;
}

/* Only the call's number and the CPU are known. A test of anything else is followed both ways. */
static vp_call_verdict evaluate(evaluation *self, size_t at, unsigned depth) {
    enum { NUMBER_FIELD = 0, ARCHITECTURE_FIELD = 4, DEEPEST = 128 };
    uint32_t value = 0;
    vp_call_verdict worst = VP_CALL_ALLOWED;
    for (bool known = false; at < self->length && self->steps_left && depth < DEEPEST; at++) {
        vp_bpf_instruction step = self->filter[at];
        self->steps_left--;
        if ((step.code & CLASS) == RETURN)
            return step.code == RETURN ? VP_MAX(worst, verdict_of(step.operand)) : VP_CALL_HARMS;
        if (step.code == JUMP) {
            at += step.operand;
        } else if ((step.code & CLASS) == JUMP) {
            bool decided = known && (step.code == IF_EQUAL || step.code == IF_GREATER ||
                                     step.code == IF_AT_LEAST || step.code == IF_ANY_BIT);
            if (!decided) {
                vp_call_verdict taken = evaluate(self, at + 1 + step.if_true, depth + 1);
                worst = VP_MAX(worst, taken);
            }
            at += decided && holds(step.code, value, step.operand) ? step.if_true : step.if_false;
        } else if (step.code == AND) {
            value &= step.operand;
        } else {
            known = step.code == LOAD_FIELD && step.operand <= ARCHITECTURE_FIELD;
            value = step.operand == NUMBER_FIELD ? self->number : own_architecture();
        }
    }
    return VP_CALL_HARMS;
}

vp_call_verdict vp_seccomp_verdict(const vp_bpf_instruction *filter, size_t length, long number) {
    enum { MOST_STEPS = 1 << 16 }; /* sixteen times the longest filter */
    return evaluate(&(evaluation){filter, length, (uint32_t)number, MOST_STEPS}, 0, 0);
}
