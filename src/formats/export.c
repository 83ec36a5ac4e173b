#include "formats/export.h"

#include <inttypes.h>

const char *vp_export_name(const vp_function *function) {
    return *function->name ? function->name : "[unknown]";
}

const char *vp_export_file(const vp_profile *profile, const vp_function *function) {
    return *function->file ? function->file : profile->modules.items[function->module].path;
}

uint32_t vp_export_line(const vp_profile *profile, vp_id frame) {
    uint32_t line = profile->frames.items[frame].line;
    return line ? line : vp_frame_function(profile, frame)->line;
}

const char *vp_thread_title(const vp_profile *profile, vp_id id, vp_buffer *scratch) {
    const vp_thread *thread = &profile->threads.items[id];
    scratch->size = 0;
    vp_buffer_add_text(scratch, *thread->name ? thread->name : "Thread");
    if (thread->tid)
        vp_buffer_printf(scratch, " (pid %" PRIu32 ", thread %" PRIu64 ")",
                         profile->processes.items[thread->process].pid, thread->tid);
    return vp_buffer_text(scratch);
}
