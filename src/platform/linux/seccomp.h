/* A seccomp filter may answer a system call by killing its process, so we ask before we call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives what `attempt` does. If this process has a filter, it runs in a child that nobody else can
 * see, and the result is false if that is killed. It must be safe after a fork. */
bool vp_try_under_seccomp(bool (*attempt)(void));

/* An instruction of classic BPF, as in struct sock_filter. */
typedef struct {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t operand;
} vp_bpf_instruction;

/* From better to worse. */
typedef enum { VP_CALL_ALLOWED, VP_CALL_FAILS, VP_CALL_HARMS } vp_call_verdict;

/* The worst that a filter can do to the system call `number`, whatever its arguments. */
vp_call_verdict vp_seccomp_verdict(const vp_bpf_instruction *filter, size_t length, long number);
