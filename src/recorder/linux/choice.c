/* Where libvmprof's collector runs on Linux: in another process, wherever it can. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "platform/perf_clock.h"
#include "recorder/heap.h"
#include "recorder/hooks.h"
#include "recorder/hooks/exec.h"
#include "recorder/interpreters.h"
#include "recorder/linux/collector_process.h"
#include "recorder/linux/outside.h"
#include "recorder/recorder.h"

/* The collector of the last recording to this path takes a moment to end, and one with children
 * goes on. Rather than have it add to our file, we leave it the old one. */
static void wait_or_unlink(const char *path) {
    enum { MOST_TRIES = 200 };
    char real[PATH_MAX];
    int fd = open(path, O_WRONLY | O_CLOEXEC), tries = 0;
    if (fd < 0)
        return;
    while (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && ++tries < MOST_TRIES)
        usleep(500);
    close(fd);
    if (tries == MOST_TRIES && realpath(path, real))
        unlink(real);
}

const vp_collection *vp_choose_collection(vp_settings *settings, bool has_callbacks,
                                          vp_error *error) {
    if (settings->collector.name)
        return has_callbacks ? &vp_thread_collection : &vp_outside_collection;
    if (vp_perf_clock_is_allowed())
        settings->flags |= VP_PERF_IS_ALLOWED;
    /* The classic interface starts and stops often, and its readers expect a single stream. */
    if (has_callbacks || settings->mode == VP_OPEN_DESCRIPTOR || settings->flags & VMPROF_CLASSIC ||
        !vp_can_start_collector_process())
        return &vp_thread_collection;
    /* A pipe's reader would wait for the collector's process to end, and the program for both. */
    struct stat found;
    if (!stat(settings->path, &found) && !S_ISREG(found.st_mode))
        return &vp_thread_collection;
    vp_recording_file file;
    vp_open_mode mode = settings->mode == VP_OPEN_REPLACE ? VP_OPEN_CREATE : VP_OPEN_JOIN;
    if (mode == VP_OPEN_CREATE)
        wait_or_unlink(settings->path);
    if (!vp_recording_file_open(&file, mode, settings->path, -1, error))
        return NULL;
    settings->flags |= mode == VP_OPEN_CREATE ? VP_EMPTIES_OUTPUT : 0;
    memcpy(settings->path, file.path, sizeof settings->path);
    bool started = vp_start_collector_process(settings, file.fd);
    vp_recording_file_close(&file);
    return started ? &vp_outside_collection : &vp_thread_collection;
}

/* Tells other copies of this library that this module has one. */
static const struct {
    Elf64_Nhdr header;
    char name[8];
} copy_note __attribute__((section(".note.vmprof"), aligned(4), used)) = {{7, 0, 1}, "vmprof"};

static int find_other_note(struct dl_phdr_info *executable, size_t size, void *found) {
    (void)size;
    for (int i = 0; i < executable->dlpi_phnum; i++) {
        const Elf64_Phdr *part = &executable->dlpi_phdr[i];
        if (part->p_type != PT_NOTE)
            continue;
        const void *note = memmem((const void *)(executable->dlpi_addr + part->p_vaddr),
                                  part->p_memsz, &copy_note, sizeof copy_note);
        *(bool *)found |= note && note != &copy_note;
    }
    return 1;
}

vp_hand_over_function vmprof_preload_hand_over __attribute__((weak, visibility("default")));

/* A copy that is linked into the executable leads any other. Either takes the recording over from
 * the preloaded library, which has none of vmprof.h. */
bool vp_is_leading_copy(void) {
    static vp_preloaded preloaded;
    bool is_led = false;
    dl_iterate_phdr(find_other_note, &is_led);
    if (is_led || !vmprof_preload_hand_over)
        return !is_led;
    int outcome = vmprof_preload_hand_over(VP_HAND_OVER_VERSION, &preloaded);
    if (outcome < 0)
        return false;
    vp_note_preloaded_library(preloaded.library);
    atomic_store(&vp_session.cannot_join, preloaded.cannot_join);
    if (!outcome)
        return true;
    vp_error ignored;
    vp_find_interpreters();
    vp_lock_take(&vp_session_lock);
    vp_session.settings = preloaded.settings;
    vp_session.collection = &vp_outside_collection;
    if (vp_session_take_over(&preloaded.recording, &ignored) && vp_outside_resume(&ignored))
        vp_heap_begin(preloaded.recording.blocks);
    vp_lock_release(&vp_session_lock);
    return true;
}
