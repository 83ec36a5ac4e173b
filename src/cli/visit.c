#include "cli/visit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cpython/remote/remote.h"

const vp_option vp_entering_options[] = {
    {"wait", 0, "SECONDS", "how long an idle Python may take to run code, and so let us in (3)"},
    {0},
};

atomic_uint vp_interrupted;

static void on_interrupt(int number) {
    (void)number;
    atomic_store(&vp_interrupted, true);
}

void vp_catch_interrupts(void) {
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
}

bool vp_parse_pid(const char *word, uint32_t *pid) {
    if (!*word || word[strspn(word, "0123456789")])
        return false;
    *pid = (uint32_t)VP_MIN(strtoull(word, NULL, 10), UINT32_MAX);
    return true;
}

static bool cannot_enter(const vp_target *target, const char *why, const char *advice,
                         vp_error *error) {
    vp_error said;
    vp_fail(&said, "cannot enter process %u: %s%s", (unsigned)target->pid, why, advice);
    *error = said;
    return false;
}

bool vp_fail_for_want_of_door(const vp_target *target, vp_error *error) {
    return cannot_enter(target, error->message,
                        ". Start it with `vmprof attachable -- COMMAND`, or if it has vmprof, with "
                        "VMPROF_ATTACH=1",
                        error);
}

bool vp_check_not_stopped(vp_target *target, vp_error *error) {
    return !target->methods->is_stopped(target) ||
           cannot_enter(target, "it is stopped", ". Let it go on first, as with `kill -CONT`",
                        error);
}

static bool enter(const vp_arguments *arguments, vp_target *target, vp_error *error) {
    double patience = 3;
    vp_remote python;
    if (!vp_option_number(arguments, "wait", 0.2, 1e6, &patience, error) ||
        !vp_check_not_stopped(target, error))
        return false;
    if (target->methods->has_door(target))
        return true;
    if (!vp_remote_open(&python, target, error))
        return vp_fail_for_want_of_door(target, error);
    return vp_remote_enter(&python, (uint64_t)(patience * 1e9), &vp_interrupted, error) ||
           cannot_enter(target, atomic_load(&vp_interrupted) ? "interrupted" : error->message, "",
                        error);
}

bool vp_begin_visit(vp_target *target, const vp_settings *settings, const char *path,
                    vp_buffer *instead, vp_error *error) {
    vp_visit_answer answer;
    target->methods->begin_visit(target, &(vp_visit){settings->period, settings->flags}, path,
                                 &answer);
    if (answer.outcome != VP_VISIT_BUSY)
        return answer.outcome == VP_VISIT_DONE || cannot_enter(target, answer.text, "", error);
    if (!instead || !*answer.text)
        return cannot_enter(target,
                            *answer.text ? "it is being recorded already, to "
                                         : "it is being recorded already",
                            answer.text, error);
    vp_buffer_add_text(instead, answer.text);
    return !instead->failed || vp_fail_memory(error);
}

const char *vp_locate_recording(vp_target *target, const char *path, vp_error *error) {
    const char *ours = target->methods->locate(target, path);
    if (!ours)
        vp_fail(error, "process %u is being recorded to %s, which is no file in its root directory",
                (unsigned)target->pid, path);
    return ours;
}

bool vp_door_has_just_closed(vp_target *target) {
    return !target->methods->has_door(target) && !target->methods->has_ended(target);
}

bool vp_enter_and_visit(const vp_arguments *arguments, vp_target *target,
                        const vp_settings *settings, const char *path, vp_buffer *instead,
                        vp_error *error) {
    for (int tries = 0; tries < VP_MOST_TRIES && enter(arguments, target, error); tries++) {
        if (vp_begin_visit(target, settings, path, instead, error))
            return true;
        if (!vp_door_has_just_closed(target))
            break;
    }
    return false;
}

bool vp_end_visit(vp_target *target, vp_error *error) {
    vp_visit_answer answer;
    target->methods->end_visit(target, &answer);
    return answer.outcome == VP_VISIT_DONE ||
           vp_fail(error, "process %u did not finish its recording: %s", (unsigned)target->pid,
                   answer.text);
}
