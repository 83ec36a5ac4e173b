
#include "cli/inputs.h"
#include "cli/visit.h"
#include "cpython/remote/remote.h"
#include "platform/files.h"
#include "platform/shared_file.h"
#include "platform/system.h"
#include "report/snapshot.h"
#include "symbols/refine.h"

#define GLANCE_NS (20 * VP_MILLISECOND)
#define PATIENCE_NS (700 * VP_MILLISECOND)

/* Consumes the profile. A `pid` of 0 shows every process. */
static int print(vp_profile *profile, uint32_t pid, const char *remark) {
    vp_error error;
    profile = profile ? vp_profile_refine(profile, &error) : NULL;
    vp_summary *summary =
        profile ? vp_summarise(profile, (vp_summary_options){.wall = true}) : NULL;
    vp_buffer text = {.failed = !summary};
    if (summary)
        vp_summary_add_snapshot(summary, pid, &text);
    if (remark)
        vp_buffer_printf(&text, "\n%s\n", remark);
    vp_summary_free(summary);
    vp_profile_free(profile);
    return vp_print(&text);
}

static int dump_file(const char *path) {
    vp_error error;
    vp_profile *profile = vp_load(&path, 1, &error);
    return profile ? print(profile, 0, NULL) : vp_complain(&error);
}

/* The first write has seen every thread and task. What follows it is the moment that is shown. */
static void await_moment(vp_target *target, const char *path) {
    enum { MOST_GLANCES = 250 };
    for (int i = 0; i < MOST_GLANCES && !vp_file_size(path) && !target->methods->has_ended(target);
         i++)
        vp_wait_on(&vp_interrupted, 0, GLANCE_NS);
    vp_wait_on(&vp_interrupted, 0, 3 * GLANCE_NS);
}

static vp_profile *visit(vp_target *target, vp_error *error) {
    vp_shared_file file;
    vp_buffer instead = {0};
    if (!vp_check_not_stopped(target, error) || !vp_shared_file_create(&file, NULL, error))
        return NULL;
    bool ok =
        vp_begin_visit(target, &(vp_settings){VMPROF_DEFAULT_PERIOD}, file.path, &instead, error);
    const char *path =
        instead.size ? vp_locate_recording(target, vp_buffer_text(&instead), error) : file.path;
    ok = ok && path;
    if (ok)
        await_moment(target, path);
    vp_profile *profile = ok && vp_end_visit(target, error) ? vp_load(&path, 1, error) : NULL;
    vp_shared_file_discard(&file);
    vp_buffer_free(&instead);
    return profile;
}

static bool is_busy(vp_target *target) {
    vp_target_threads threads = {0};
    target->methods->list_threads(target, &threads);
    vp_wait_on(&vp_interrupted, 0, GLANCE_NS);
    bool busy = false;
    for (size_t i = 0; i < threads.count && !busy; i++) {
        vp_target_thread now = threads.items[i];
        busy = !target->methods->look_at_thread(target, &now) || !now.sleeps ||
               now.turns != threads.items[i].turns;
    }
    vp_array_free(&threads);
    return busy;
}

/* A Python that stands still is only read. One that runs is entered, since nothing else gives the
 * exact stack of a running thread. */
static vp_profile *look_into(vp_target *target, const char **remark, vp_error *error) {
    vp_remote python;
    bool has_door = target->methods->has_door(target),
         stopped = target->methods->is_stopped(target);
    if (has_door && !stopped)
        return visit(target, error);
    if (!vp_remote_open(&python, target, error)) {
        vp_fail_for_want_of_door(target, error);
        return has_door ? visit(target, error) : NULL;
    }
    if (!stopped && is_busy(target) &&
        vp_remote_enter(&python, PATIENCE_NS, &vp_interrupted, error))
        return visit(target, error);
    if (target->methods->has_ended(target)) {
        vp_fail(error, "process %u has ended", (unsigned)target->pid);
        return NULL;
    }
    *remark = "Read from outside: for native frames and the holders of locks, start it with "
              "`vmprof attachable`.";
    vp_profile *profile = vp_remote_look(&python);
    if (!profile)
        vp_fail_memory(error);
    return profile;
}

static int dump_process(vp_target *target) {
    vp_error error;
    const char *remark = NULL;
    vp_profile *profile = look_into(target, &remark, &error);
    for (int tries = 1; !profile && tries < VP_MOST_TRIES && vp_door_has_just_closed(target);
         tries++)
        profile = look_into(target, &remark, &error);
    return profile ? print(profile, target->pid, remark) : vp_complain(&error);
}

static int run(const vp_arguments *arguments) {
    uint32_t pid;
    vp_error error;
    if (arguments->operand_count != 1)
        return vp_complain_of_usage(arguments->command, "dump takes one process id, or one file");
    if (!vp_parse_pid(*arguments->operands, &pid))
        return dump_file(*arguments->operands);
    vp_target *target = vp_target_open(pid, &error);
    if (!target)
        return vp_complain(&error);
    vp_catch_interrupts();
    int status = dump_process(target);
    target->methods->close(target);
    return status;
}

static const vp_example examples[] = {
    {"vmprof dump 4321", "See what process 4321 is doing, or why it is stuck."},
    {"vmprof dump app.vmprof", "See where a recorded program was when it was killed."},
    {0},
};

const vp_command vp_dump_command = {
    .name = "dump",
    .operands = "PID | FILE",
    .summary = "print the stack of every thread and task, now",
    .description = "Shows where each thread and asyncio task of your own process is, what it waits "
                   "for, and any deadlock. It neither stops nor wakes the process. CPython 3.14 "
                   "and later needs no preparation; any other program must have been started with "
                   "`vmprof attachable` or VMPROF_ATTACH=1. Of a recording, it shows the last "
                   "moment.",
    .examples = examples,
    .run = run,
};
