/* What the files that make up a target share. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "platform/target.h"

typedef struct {
    vp_target base;
    int folder; /* its own in /proc, so a reused pid cannot mislead us */
    int memory, line, root, tmp, handed, located; /* or -1 */
    uid_t user;
    gid_t group;
    size_t handed_size;
    char handed_path[32], located_path[32];
} vp_linux_target;

bool vp_target_has_door(vp_target *target);
void vp_target_begin_visit(vp_target *target, const vp_visit *visit, const char *path,
                           vp_visit_answer *answer);
bool vp_target_visit_goes_on(vp_target *target);
void vp_target_end_visit(vp_target *target, vp_visit_answer *answer);

bool vp_target_open_memory(vp_target *target, vp_error *error);
bool vp_target_read(vp_target *target, uint64_t address, void *into, size_t size);
bool vp_target_write(vp_target *target, uint64_t address, const void *bytes, size_t size);
void vp_target_hold(const vp_target_thread *thread, void (*work)(void *), void *context);
uint64_t vp_target_find_section(vp_target *target, const char *name);

const char *vp_target_locate(vp_target *target, const char *path);
const char *vp_target_make_file(vp_target *target, vp_error *error);
bool vp_target_fill_file(vp_target *target, const vp_buffer *text, vp_error *error);
void vp_target_read_reply(vp_target *target, vp_buffer *reply);
void vp_target_remove_file(vp_target *target);
