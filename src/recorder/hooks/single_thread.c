/* Calls that our threads would make fail. They end before such a call, and begin anew after it. */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/door.h"
#include "platform/linux/kernel.h"
#include "recorder/hooks.h"
#include "recorder/hooks/imports.h"

#define ALONE_IF(condition, call)                                                                  \
    vp_absence absence = (condition) ? vp_on_need_to_be_alone() : (vp_absence){0};                 \
    int result = vp_libc.call;                                                                     \
    vp_on_no_longer_alone(absence);                                                                \
    return result

int vp_hook_unshare(int flags) {
    ALONE_IF(flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM), unshare(flags));
}

int vp_hook_setns(int fd, int kind) {
    ALONE_IF(!kind || kind & (CLONE_NEWUSER | CLONE_NEWNS | VP_CLONE_NEWTIME), setns(fd, kind));
}

/* The first 32, among which are the rights to change user and group. 0 is the calling thread. */
static uint32_t capabilities_of(uint64_t tid) {
    enum { VERSION_3 = 0x20080522 };
    struct {
        uint32_t effective, permitted, inheritable;
    } sets[2] = {0};
    syscall(SYS_capget, (uint32_t[]){VERSION_3, (uint32_t)tid}, sets);
    return sets[0].effective;
}

/* The C library has every thread make these calls, and aborts if their results differ. They do once
 * the program has changed its own thread's capabilities, or has kept them as it changed its user.
 */
static bool has_other_rights(void) {
    uint64_t collector = vp_is_recording_process() ? atomic_load(&vp_helper_tid) : 0;
    uint64_t door = vp_door_thread();
    return (collector && capabilities_of(collector) != capabilities_of(0)) ||
           (door && capabilities_of(door) != capabilities_of(0));
}

int vp_hook_setuid(uid_t user) {
    ALONE_IF(has_other_rights(), setuid(user));
}

int vp_hook_seteuid(uid_t effective) {
    ALONE_IF(has_other_rights(), seteuid(effective));
}

int vp_hook_setreuid(uid_t real, uid_t effective) {
    ALONE_IF(has_other_rights(), setreuid(real, effective));
}

int vp_hook_setresuid(uid_t real, uid_t effective, uid_t saved) {
    ALONE_IF(has_other_rights(), setresuid(real, effective, saved));
}

int vp_hook_setgid(gid_t group) {
    ALONE_IF(has_other_rights(), setgid(group));
}

int vp_hook_setegid(gid_t effective) {
    ALONE_IF(has_other_rights(), setegid(effective));
}

int vp_hook_setregid(gid_t real, gid_t effective) {
    ALONE_IF(has_other_rights(), setregid(real, effective));
}

int vp_hook_setresgid(gid_t real, gid_t effective, gid_t saved) {
    ALONE_IF(has_other_rights(), setresgid(real, effective, saved));
}

int vp_hook_setgroups(size_t count, const gid_t *groups) {
    ALONE_IF(has_other_rights(), setgroups(count, groups));
}

int vp_hook_initgroups(const char *user, gid_t group) {
    ALONE_IF(has_other_rights(), initgroups(user, group));
}
