/* Runs in the signal handler. */
#include "recorder/read_section.h"

#include <stdalign.h>

/* A section lasts microseconds, so this many are under way only if threads lose their CPU in one.
 */
enum { SLOTS = 64 };

static struct {
    alignas(64) atomic_uint count; /* odd while someone is inside */
} slots[SLOTS];

/* The id of the process, or 0. A child that was forked behind our back has another. */
static atomic_uint open_to;

void vp_read_sections_open(void) {
    atomic_store(&open_to, vp_process_id());
}

void vp_read_sections_close(void) {
    atomic_store(&open_to, 0);
    vp_read_sections_wait();
}

void vp_read_sections_reset(void) {
    atomic_store(&open_to, 0);
    for (int slot = 0; slot < SLOTS; slot++)
        if (atomic_load(&slots[slot].count) % 2)
            vp_read_section_release(slot);
}

bool vp_read_sections_wait_while(const atomic_uint *word, unsigned value) {
    enum { SPINS = 2000 }; /* about as long as a sample takes */
    for (int slot = 0; slot < SLOTS; slot++) {
        atomic_uint *count = &slots[slot].count;
        unsigned seen = atomic_load(count);
        for (unsigned tries = 0; seen % 2 && atomic_load(count) == seen; tries++) {
            if (tries > SPINS && word && atomic_load(word) != value)
                return false;
            if (tries > SPINS)
                vp_wait_on(count, seen, 100 * VP_MICROSECOND);
        }
    }
    return true;
}

void vp_read_sections_wait(void) {
    vp_read_sections_wait_while(NULL, 0);
}

int vp_read_section_try_enter(void) {
    for (int slot = 0; slot < SLOTS; slot++) {
        unsigned seen = atomic_load_explicit(&slots[slot].count, memory_order_relaxed);
        if (seen % 2 || !atomic_compare_exchange_strong(&slots[slot].count, &seen, seen + 1))
            continue;
        if (atomic_load(&open_to))
            return slot;
        vp_read_section_release(slot);
        break;
    }
    return -1;
}

void vp_read_section_release(int slot) {
    unsigned count = atomic_load_explicit(&slots[slot].count, memory_order_relaxed);
    atomic_store_explicit(&slots[slot].count, count + 1, memory_order_release);
}

bool vp_read_section_enter(vp_read_section *section) {
    unsigned process = atomic_load(&open_to);
    if (!process || process != vp_process_id())
        return false;
    vp_signals_hold(&section->signals);
    while ((section->slot = vp_read_section_try_enter()) < 0 && atomic_load(&open_to))
        vp_read_sections_wait();
    if (section->slot < 0)
        vp_signals_release(&section->signals);
    return section->slot >= 0;
}

void vp_read_section_leave(const vp_read_section *section) {
    vp_read_section_release(section->slot);
    vp_signals_release(&section->signals);
}
