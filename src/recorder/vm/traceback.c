/* Runs in the signal handler. */
#include <errno.h>

#include "base/compiler.h"
#include "recorder/vm/jit.h"
#include "recorder/vm/registry.h"
#include "recorder/vm/shadow.h"
#include "walk/native/unwind.h"

enum { MAX_STEPS = 1 << 20, USUAL_STACK = 8 << 20 };

typedef struct {
    vp_memory_reader memory;
    uintptr_t sp;
    vmprof_stack next;
    vmprof_frame *frames;
    size_t count, capacity, steps;
} trace;

static bool goes_on(trace *self) {
    return self->count < self->capacity && ++self->steps < MAX_STEPS;
}

static void add(trace *self, vmprof_code code, vmprof_execution execution, uint32_t line) {
    vmprof_code_info info = {"vm", "[unknown]", ""};
    vp_registry_get(code, &info);
    if (code && self->count < self->capacity)
        self->frames[self->count++] =
            (vmprof_frame){code, execution, line, info.kind, info.name, info.file};
}

static bool read_entry(trace *self, vmprof_stack address, vmprof_entry *entry) {
    return goes_on(self) &&
           vp_memory_read(&self->memory, (uintptr_t)address, entry, sizeof *entry) &&
           vp_entry_is_intact(entry, address);
}

static void add_entries_before(trace *self, vmprof_stack end) {
    for (vmprof_entry entry; self->next != end && read_entry(self, self->next, &entry);
         self->next = entry.caller)
        add(self, entry.code, VMPROF_INTERPRETED, entry.line);
}

/* Adds the entries of the calls inside the C frame at `sp`. One on the heap goes with its caller.
 */
static void add_entries_below(trace *self, uintptr_t sp) {
    vmprof_entry entry;
    for (vmprof_stack at = self->next; read_entry(self, at, &entry); at = entry.caller) {
        if (!vp_entry_is_between(at, self->sp, sp + USUAL_STACK))
            continue;
        if ((uintptr_t)at >= sp)
            return;
        add_entries_before(self, entry.caller);
    }
}

static vp_step step(trace *self, vp_cursor *cursor) {
    vp_jit_frame chain[VMPROF_MAX_INLINING];
    uint32_t frame_size;
    vp_place place;
    size_t count = vp_jit_find(vp_cursor_address(cursor), chain, VP_COUNT(chain), &frame_size);
    if (!count)
        return vp_unwind_step(cursor, &self->memory, &place);
    add_entries_below(self, cursor->sp);
    while (count--)
        add(self, chain[count].code, count ? VMPROF_JITTED_INLINED : VMPROF_JITTED,
            chain[count].position);
    return vp_unwind_step_generated(cursor, &self->memory, frame_size);
}

size_t vmprof_traceback(const void *context, vmprof_frame *frames, size_t capacity) {
    int saved_errno = errno;
    trace self = {
        .next = vmprof_current_stack_, .frames = frames, .capacity = frames ? capacity : 0};
    atomic_fetch_add(&vp_vm_readers, 1);
    if (vp_jit_is_used()) {
        vp_cursor cursor;
        if (context)
            vp_cursor_from_signal(&cursor, context);
        else
            vp_cursor_from_here(&cursor);
        self.sp = cursor.sp;
        while (goes_on(&self) && step(&self, &cursor) == VP_STEP_CALLER) {
        }
    }
    self.steps = 0;
    add_entries_before(&self, NULL);
    atomic_fetch_sub(&vp_vm_readers, 1);
    errno = saved_errno;
    return self.count;
}
