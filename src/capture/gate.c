/* Runs in the signal handler. */
#include "capture/gate.h"

#include <stdalign.h>

static struct {
    alignas(64) atomic_uint count; /* odd while someone is inside */
} turns[VP_MAX_TURNS];

static atomic_uint open_turns, most_turns;

void vp_gate_open(unsigned count) {
    atomic_store(&most_turns, count);
    atomic_store(&open_turns, count);
}

void vp_gate_close(void) {
    atomic_store(&open_turns, 0);
    vp_gate_wait();
}

void vp_gate_reset(void) {
    atomic_store(&open_turns, 0);
    for (unsigned turn = 0; turn < atomic_load(&most_turns); turn++)
        atomic_store(&turns[turn].count, 0);
}

void vp_gate_wait(void) {
    enum { SPINS = 2000 };
    for (unsigned turn = 0; turn < atomic_load(&most_turns); turn++) {
        atomic_uint *count = &turns[turn].count;
        unsigned seen = atomic_load(count);
        for (unsigned tries = 0; seen % 2 && atomic_load(count) == seen; tries++)
            if (tries > SPINS)
                vp_wait_on(count, seen, 100 * VP_MICROSECOND);
    }
}

int vp_gate_enter(void) {
    unsigned count = atomic_load(&open_turns);
    for (unsigned turn = 0; turn < count; turn++) {
        unsigned seen = atomic_load_explicit(&turns[turn].count, memory_order_relaxed);
        if (seen % 2 || !atomic_compare_exchange_strong(&turns[turn].count, &seen, seen + 1))
            continue;
        if (atomic_load(&open_turns))
            return (int)turn;
        vp_gate_leave((int)turn);
        return VP_GATE_CLOSED;
    }
    return count ? VP_GATE_FULL : VP_GATE_CLOSED;
}

void vp_gate_leave(int turn) {
    unsigned count = atomic_load_explicit(&turns[turn].count, memory_order_relaxed);
    atomic_store_explicit(&turns[turn].count, count + 1, memory_order_release);
}

bool vp_gate_admit(vp_gate_pass *pass) {
    if (!atomic_load(&open_turns))
        return false;
    vp_signals_hold(&pass->signals);
    while ((pass->turn = vp_gate_enter()) == VP_GATE_FULL)
        vp_gate_wait();
    if (pass->turn < 0)
        vp_signals_release(&pass->signals);
    return pass->turn >= 0;
}

void vp_gate_dismiss(const vp_gate_pass *pass) {
    vp_gate_leave(pass->turn);
    vp_signals_release(&pass->signals);
}
