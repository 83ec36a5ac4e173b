/* A CPython in another process, through what it offers to debuggers from 3.14 on (PEP 768). */
#pragma once

#include <stdatomic.h>

#include "cpython/remote/offsets.h"
#include "platform/target.h"
#include "profile/profile.h"

#define VP_OFFSET_MEMBER(name) uint64_t name;
#define VP_NO_MEMBER(count, since)

typedef struct {
    vp_target *target;
    uint64_t runtime;
    unsigned minor, micro;
    bool free_threaded;
    struct {
        VP_DEBUG_OFFSETS(VP_OFFSET_MEMBER, VP_NO_MEMBER)
    } at;
} vp_remote;

/* False, with the reason, if it is no CPython that we know or we may not look. */
bool vp_remote_open(vp_remote *python, vp_target *target, vp_error *error);

/* Has it open a door, which it does when a thread next runs Python code. If none does in time, or
 * `*cancelled` is set, the request is taken back. */
bool vp_remote_enter(const vp_remote *python, uint64_t patience_ns, atomic_uint *cancelled,
                     vp_error *error);

/* Its threads and suspended tasks as they are now, by reading alone. NULL without memory. */
vp_profile *vp_remote_look(const vp_remote *python);

/* ---- For the files of this folder. What cannot be read is 0, false or "". ---- */

bool vp_remote_read(const vp_remote *python, uint64_t address, void *into, size_t size);
uint64_t vp_remote_word(const vp_remote *python, uint64_t address);
void vp_remote_text(const vp_remote *python, uint64_t object, char text[VP_MAX_NAME]);
bool vp_remote_type_is(const vp_remote *python, uint64_t object, const char *name);

typedef struct {
    uint64_t address, interpreter, native_id;
} vp_remote_thread;

typedef VP_ARRAY(vp_remote_thread) vp_remote_threads;

/* Of every interpreter, the newest first. */
void vp_remote_list_threads(const vp_remote *python, vp_remote_threads *threads);
