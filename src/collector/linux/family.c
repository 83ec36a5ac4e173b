#include "collector/linux/family.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "platform/system.h"

static const vp_family_member *member_of(const vp_family *family, uint64_t pid) {
    for (size_t i = 0; i < family->members.count; i++)
        if (family->members.items[i].process.pid == pid)
            return &family->members.items[i];
    return NULL;
}

/* What it has used, with the children that it has waited for. */
static uint64_t tree_ticks(vp_remote *process) {
    char stat[1024];
    uint64_t ticks = 0;
    vp_remote_read(process, process->pid, "stat", stat, sizeof stat);
    for (int field = VP_STAT_USER_TICKS; field <= VP_STAT_CHILD_SYSTEM_TICKS; field++)
        ticks += strtoull(vp_proc_stat_field(stat, (vp_stat_field)field), NULL, 10);
    return ticks;
}

/* A process that has ended stays in the sum only if a member has waited for it, so the highest sum
 * is the best. */
static void count_cpu_time(vp_family *family) {
    uint64_t ticks = 0;
    for (size_t i = 0; i < family->members.count; i++)
        if (family->members.items[i].with_children)
            ticks += tree_ticks(&family->members.items[i].process);
    family->ticks = VP_MAX(family->ticks, ticks);
}

void vp_family_write_cpu_time(vp_family *family) {
    count_cpu_time(family);
    if (family->ticks <= family->earlier_ticks)
        return;
    char ns[32];
    uint64_t tick_ns = VP_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    snprintf(ns, sizeof ns, "%" PRIu64, (family->ticks - family->earlier_ticks) * tick_ns);
    vp_sink *sink = family->context->collector->stream.sink;
    sink->methods->note(sink, &(vp_note){0, VP_NOTE_RUN_CPU, ns});
    family->earlier_ticks = family->ticks;
}

static bool track(vp_family *family, vp_family_member *member, uint64_t start_ns, bool is_new) {
    uint64_t first_stack =
        is_new ? vp_remote_stat_number(&member->process, VP_STAT_STACK_START) : 0;
    vp_remote remote;
    vp_remote_open(&remote, member->process.pid, -1);
    if (remote.mem < 0 || vp_remote_has_ended(&remote)) {
        vp_remote_close(&remote);
        return false;
    }
    vp_target *target = vp_attached_target_new(family->context, remote, start_ns, first_stack);
    /* All that a child has used since its birth was used while we were there. */
    if (target && is_new && family->has_found_present)
        target->shared.header->start_cpu_ns = 0;
    vp_tracked_process *process =
        target ? vp_collector_add(family->context->collector, target) : NULL;
    member->serial = process ? process->serial : 0;
    return process;
}

static bool add(vp_family *family, vp_family_member member, uint64_t start_ns, bool is_new) {
    if (vp_array_reserve(&family->members, family->members.count + 1) &&
        track(family, &member, start_ns, is_new)) {
        if (member.with_children && !family->has_found_present)
            family->earlier_ticks += tree_ticks(&member.process);
        return vp_array_push(&family->members, member);
    }
    vp_remote_close(&member.process);
    return false;
}

bool vp_family_add(vp_family *family, uint32_t pid, bool with_children, uint64_t start_ns,
                   vp_error *error) {
    if (member_of(family, pid))
        return true;
    vp_family_member member = {.with_children = with_children};
    vp_remote_open(&member.process, pid, -1);
    if (!vp_remote_check_debuggable(&member.process, error)) {
        vp_remote_close(&member.process);
        return false;
    }
    family->last_pid = 0;
    family->has_found_present = false;
    return add(family, member, start_ns, false) || vp_fail(error, "it has ended");
}

static void consider(uint64_t pid, void *context) {
    vp_family *family = context;
    char path[40], status[1024];
    snprintf(path, sizeof path, "/proc/%" PRIu64 "/status", pid);
    vp_proc_read(AT_FDCWD, path, status, sizeof status);
    const vp_family_member *parent = member_of(family, vp_proc_status_number(status, "\nPPid:"));
    /* The command that started us may itself be a child of the family's shell. */
    if (!parent || !parent->with_children || vp_proc_status_number(status, "\nTgid:") != pid ||
        member_of(family, pid) || pid == (uint64_t)getppid())
        return;
    vp_family_member member = {.with_children = true};
    vp_remote_open(&member.process, (uint32_t)pid, -1);
    add(family, member, vp_monotonic_ns(), true);
}

static uint64_t read_last_pid(void) {
    char text[128];
    vp_proc_read(AT_FDCWD, "/proc/loadavg", text, sizeof text);
    const char *last = strrchr(text, ' ');
    return last ? strtoull(last, NULL, 10) : 0;
}

/* Ids are given out in order, so usually only the latest few need a look. */
static void find_children(vp_family *family) {
    enum { MOST_TRIED = 256 };
    uint64_t last_pid = read_last_pid(), before = family->last_pid;
    family->last_pid = last_pid;
    if (before && last_pid - before <= MOST_TRIED) {
        while (before < last_pid)
            consider(++before, family);
        return;
    }
    for (size_t count = 0; count != family->members.count;) {
        count = family->members.count;
        vp_proc_list(AT_FDCWD, "/proc", consider, family);
    }
    family->has_found_present = true;
}

static bool is_tracked(const vp_collector *collector, uint64_t serial) {
    for (size_t i = 0; i < collector->processes.count; i++)
        if (collector->processes.items[i]->serial == serial)
            return true;
    return false;
}

/* A process that is exiting has no memory either, and a program that an exec has given privileges
 * is closed to us for good. Both are tried again until they end. */
void vp_family_update(vp_family *family) {
    const vp_collector *collector = family->context->collector;
    bool with_children = false, lacks_some = collector->processes.count < family->members.count;
    for (size_t i = family->members.count; i--;) {
        vp_family_member *member = &family->members.items[i];
        with_children |= member->with_children;
        if (!lacks_some || is_tracked(collector, member->serial))
            continue;
        if (vp_remote_is_alive(&member->process)) {
            track(family, member, vp_monotonic_ns(), false);
        } else {
            vp_remote_close(&member->process);
            *member = family->members.items[--family->members.count];
        }
    }
    if (with_children)
        find_children(family);
    if (with_children && family->counted_ns != collector->flushed_ns)
        count_cpu_time(family);
    family->counted_ns = collector->flushed_ns;
}
