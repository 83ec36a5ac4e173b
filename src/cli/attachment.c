#include "cli/attachment.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/run.h"
#include "platform/system.h"

/* A pause costs a thread far more than an interrupt does, so from outside there are fewer. */
#define DEFAULT_OUTSIDE_PERIOD 0.0101

const vp_option vp_attachment_options[] = {
    {"wait", 0, "SECONDS", "how long a prepared process may take to answer (3)"},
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

bool vp_attachment_read_options(vp_attachment *self, const vp_arguments *arguments,
                                vp_error *error) {
    double patience = 3;
    if (!vp_read_sampling_options(arguments, &self->settings, error) ||
        !vp_option_number(arguments, "wait", 0.2, 1e6, &patience, error))
        return false;
    self->patience_ns = (uint64_t)(patience * 1e9);
    self->outside_period = vp_option_value(arguments, "period") || self->kind == VP_SERVE_SNAPSHOT
                               ? self->settings.period
                               : DEFAULT_OUTSIDE_PERIOD;
    return true;
}

bool vp_attachment_add(vp_attachment *self, uint32_t pid, vp_error *error) {
    for (size_t i = 0; i < self->members.count; i++)
        if (self->members.items[i].pid == pid)
            return true;
    if (!vp_array_reserve(&self->members, self->members.count + 1))
        return vp_fail_memory(error);
    vp_attachment_member member = {pid, vp_attached_open(pid, error)};
    return member.process && vp_array_push(&self->members, member);
}

static bool sample_from_outside(vp_attachment *self, uint32_t pid, vp_error *error) {
    vp_settings settings = {self->outside_period,
                            self->settings.flags & ~(unsigned)VMPROF_FALLING_RATE};
    if (settings.flags & VMPROF_HEAP)
        return vp_fail(error,
                       self->with_children
                           ? "--heap cannot follow children: name each of their ids instead"
                           : "the heap can be sampled only from inside, so start the program "
                             "with `vmprof attachable -- COMMAND` or `vmprof record --heap`");
    self->service.tell_user = vp_remark_for_collector;
    return (self->service.pid ||
            vp_service_start(&self->service, self->kind, &settings, self->output, error)) &&
           vp_service_attach(&self->service, pid, self->with_children, error);
}

/* Only a collector outside can follow children, and it takes a snapshot without waking the process.
 * Each way serves where the other fails. */
static bool begin_member(vp_attachment *self, const vp_attachment_member *member, vp_error *error) {
    bool prefers_outside = self->with_children || self->kind == VP_SERVE_SNAPSHOT;
    if (prefers_outside && sample_from_outside(self, member->pid, error))
        return true;
    if (self->settings.flags & VMPROF_HEAP && !prefers_outside &&
        !vp_attached_is_listening(member->process) &&
        vp_attached_load_recorder(member->process, self->patience_ns) &&
        !vp_attached_is_listening(member->process))
        return vp_fail(
            error,
            "cannot attach to process %u: its main thread has to run Python code to load "
            "the recorder, so give it work or a longer --wait",
            (unsigned)member->pid);
    vp_attach_request request = {self->settings.period, self->settings.flags};
    vp_attach_answer answer;
    bool answered = !self->with_children && vp_attached_is_listening(member->process) &&
                    vp_attached_begin_session(member->process, &request, self->output,
                                              self->patience_ns, &answer);
    if ((answered && answer.outcome == VP_ATTACH_DONE) ||
        (!prefers_outside && sample_from_outside(self, member->pid, error)))
        return true;
    vp_error cause = *error;
    if (answered && answer.outcome == VP_ATTACH_BUSY) {
        vp_buffer_add_text(&self->its_recording, answer.text);
        vp_fail(&cause, "it is being recorded already%s%s", *answer.text ? ", to " : "",
                answer.text);
    } else if (answered) {
        vp_fail(&cause, "%s", answer.text);
    }
    return vp_fail(error, "cannot attach to process %u: %s", (unsigned)member->pid, cause.message);
}

bool vp_attachment_begin(vp_attachment *self, vp_error *error) {
    for (size_t i = 0; i < self->members.count; i++)
        if (!begin_member(self, &self->members.items[i], error))
            return false;
    return true;
}

const char *vp_attachment_locate_recording(vp_attachment *self) {
    return self->its_recording.size
               ? vp_attached_locate(self->members.items[self->members.count - 1].process,
                                    vp_buffer_text(&self->its_recording))
               : NULL;
}

bool vp_attachment_goes_on(vp_attachment *self) {
    for (size_t i = 0; i < self->members.count; i++)
        if (vp_attached_session_goes_on(self->members.items[i].process))
            return true;
    return vp_service_has_processes(&self->service);
}

bool vp_attachment_end(vp_attachment *self, vp_error *error) {
    /* Only a snapshot has any reason to wait. */
    const uint64_t patience_ns = 10 * VP_SECOND;
    bool whole = true;
    vp_service_finish(&self->service, patience_ns);
    for (size_t i = 0; i < self->members.count; i++) {
        vp_attach_answer answer;
        vp_attached_end_session(self->members.items[i].process, &answer);
        if (answer.outcome != VP_ATTACH_DONE)
            whole = vp_fail(error, "process %u did not finish its recording: %s",
                            (unsigned)self->members.items[i].pid, answer.text);
    }
    return whole;
}

void vp_attachment_free(vp_attachment *self) {
    vp_error ignored;
    vp_attachment_end(self, &ignored);
    for (size_t i = 0; i < self->members.count; i++)
        vp_attached_close(self->members.items[i].process);
    vp_array_free(&self->members);
    vp_buffer_free(&self->its_recording);
}
