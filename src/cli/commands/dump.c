
#include "cli/attachment.h"
#include "cli/inputs.h"
#include "platform/files.h"
#include "platform/shared_file.h"
#include "platform/system.h"
#include "report/snapshot.h"
#include "symbols/refine.h"

#define GLANCE_NS (20 * VP_MILLISECOND)

/* Consumes the profile. A `pid` of 0 shows every process. */
static int print(vp_profile *profile, uint32_t pid) {
    vp_error error;
    profile = profile ? vp_profile_refine(profile, &error) : NULL;
    vp_summary *summary =
        profile ? vp_summarise(profile, (vp_summary_options){.wall = true}) : NULL;
    vp_buffer text = {.failed = !summary};
    if (summary)
        vp_summary_add_snapshot(summary, pid, &text);
    vp_summary_free(summary);
    vp_profile_free(profile);
    return vp_print(&text);
}

static int dump_file(const char *path) {
    vp_error error;
    vp_profile *profile = vp_load(&path, 1, &error);
    return profile ? print(profile, 0) : vp_complain(&error);
}

/* For a process that records itself. Its first write has seen every thread and task, and what
 * follows that is the moment that is shown. */
static void await_first_write(vp_attachment *attachment, const vp_shared_file *file) {
    enum { MOST_GLANCES = 250 };
    for (int i = 0;
         i < MOST_GLANCES && !vp_file_stat(file->fd).size && vp_attachment_goes_on(attachment); i++)
        vp_wait_on(&vp_interrupted, 0, GLANCE_NS);
    vp_wait_on(&vp_interrupted, 0, 3 * GLANCE_NS);
}

static vp_profile *take_snapshot(vp_attachment *attachment, vp_error *error) {
    vp_shared_file file;
    if (!vp_shared_file_create(&file, NULL, error))
        return NULL;
    attachment->output = file.fd;
    const char *path = file.path;
    if (!vp_attachment_begin(attachment, error))
        path = vp_attachment_locate_recording(attachment);
    else if (!vp_service_has_processes(&attachment->service))
        await_first_write(attachment, &file);
    vp_profile *profile =
        path && vp_attachment_end(attachment, error) ? vp_load(&path, 1, error) : NULL;
    vp_shared_file_discard(&file);
    return profile;
}

static int dump_process(const vp_arguments *arguments, uint32_t pid) {
    vp_attachment attachment = {VP_SERVE_SNAPSHOT};
    vp_error error;
    vp_catch_interrupts();
    vp_profile *profile = vp_attachment_read_options(&attachment, arguments, &error) &&
                                  vp_attachment_add(&attachment, pid, &error)
                              ? take_snapshot(&attachment, &error)
                              : NULL;
    /* Only the recording of a whole run has other processes in it. */
    uint32_t shown = attachment.its_recording.size ? pid : 0;
    vp_attachment_free(&attachment);
    if (profile && profile->samples.count)
        return print(profile, shown);
    if (profile)
        vp_fail(&error, "process %u has ended", (unsigned)pid);
    vp_profile_free(profile);
    return vp_complain(&error);
}

static int run(const vp_arguments *arguments) {
    uint32_t pid;
    if (arguments->operand_count != 1)
        return vp_complain_of_usage(arguments->command, "dump takes one process id, or one file");
    return vp_parse_pid(*arguments->operands, &pid) ? dump_process(arguments, pid)
                                                    : dump_file(*arguments->operands);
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
    .description =
        "Shows where each thread and asyncio task of your own process is, what it waits "
        "for, and any deadlock. The process needs no preparation. A thread that runs is paused for "
        "an instant, and one that waits is not woken. Of a recording, it shows the last moment.",
    .examples = examples,
    .run = run,
};
