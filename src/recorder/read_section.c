/* Runs in the signal handler. */
#include "recorder/read_section.h"

#include <stdalign.h>

static struct {
    alignas(64) atomic_uint count; /* odd while someone is inside */
} turns[VP_MAX_TURNS];

static atomic_uint open_turns, most_turns;

void vp_read_sections_open(unsigned count) {
    atomic_store(&most_turns, count);
    atomic_store(&open_turns, count);
}

void vp_read_sections_close(void) {
    atomic_store(&open_turns, 0);
    vp_read_sections_wait();
}

void vp_read_sections_reset(void) {
    atomic_store(&open_turns, 0);
    for (unsigned turn = 0; turn < atomic_load(&most_turns); turn++)
        atomic_store(&turns[turn].count, 0);
}

void vp_read_sections_wait(void) {
    enum { SPINS = 2000 };
    for (unsigned turn = 0; turn < atomic_load(&most_turns); turn++) {
        atomic_uint *count = &turns[turn].count;
        unsigned seen = atomic_load(count);
        for (unsigned tries = 0; seen % 2 && atomic_load(count) == seen; tries++)
            if (tries > SPINS)
                vp_wait_on(count, seen, 100 * VP_MICROSECOND);
    }
}

int vp_read_section_try_enter(void) {
    unsigned count = atomic_load(&open_turns);
    for (unsigned turn = 0; turn < count; turn++) {
        unsigned seen = atomic_load_explicit(&turns[turn].count, memory_order_relaxed);
        if (seen % 2 || !atomic_compare_exchange_strong(&turns[turn].count, &seen, seen + 1))
            continue;
        if (atomic_load(&open_turns))
            return (int)turn;
        vp_read_section_release((int)turn);
        return VP_SECTIONS_CLOSED;
    }
    return count ? VP_SECTIONS_FULL : VP_SECTIONS_CLOSED;
}

void vp_read_section_release(int turn) {
    unsigned count = atomic_load_explicit(&turns[turn].count, memory_order_relaxed);
    atomic_store_explicit(&turns[turn].count, count + 1, memory_order_release);
}

bool vp_read_section_enter(vp_read_section *pass) {
    if (!atomic_load(&open_turns))
        return false;
    vp_signals_hold(&pass->signals);
    while ((pass->turn = vp_read_section_try_enter()) == VP_SECTIONS_FULL)
        vp_read_sections_wait();
    if (pass->turn < 0)
        vp_signals_release(&pass->signals);
    return pass->turn >= 0;
}

void vp_read_section_leave(const vp_read_section *pass) {
    vp_read_section_release(pass->turn);
    vp_signals_release(&pass->signals);
}
