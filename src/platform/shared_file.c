#include "platform/shared_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "platform/system.h"

/* A lock cannot be awaited with a time limit. This adds little to the time that an exit takes. */
#define POLL_NS (2 * VP_MILLISECOND)

typedef struct {
    char text[32];
} hidden_name;

/* The name depends on the output's alone, so that the next run finds what a killed one left. */
static hidden_name hide(const vp_shared_file *file, const char *ending) {
    const char *name = file->location.name;
    hidden_name hidden;
    snprintf(hidden.text, sizeof hidden.text, ".vmprof-%08x.%s",
             (unsigned)vp_hash_bytes(name, strlen(name)), ending);
    return hidden;
}

bool vp_can_be_shared(const char *path) {
    vp_file_facts file = vp_path_stat(path);
    return vp_descriptor_named(path) < 0 && (!file.exists || file.is_regular);
}

static bool append(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    const vp_shared_file *file = (vp_shared_file *)output;
    return vp_file_write(file->fd, bytes, size) ||
           vp_fail_system(error, "cannot write %s", file->path);
}

static bool adopt(vp_shared_file *file, int fd) {
    if (fd < 0)
        return false;
    vp_file_lock(fd, false);
    vp_file_close(file->fd);
    file->fd = fd;
    file->own = vp_file_stat(fd);
    return true;
}

static bool is_free(const vp_folder *folder, const char *name) {
    bool taken = vp_folder_stat(folder, name).exists;
    errno = EEXIST;
    return !taken;
}

/* Moves the current file to the name `aside`, or with NULL drops whatever has its name. The new
 * file is locked before it gets the name, so no other run can claim it. */
static bool replace(vp_shared_file *file, const char *aside) {
    const vp_folder *folder = &file->location.folder;
    const char *name = file->location.name;
    hidden_name fresh = hide(file, "new");
    if (aside && !is_free(folder, aside))
        return false;
    vp_folder_remove(folder, fresh.text);
    int fd = vp_folder_create(folder, fresh.text, 0600);
    if (fd < 0)
        return false;
    vp_file_lock(fd, false);
    vp_file_set_permissions(fd, file->own.permissions);
    /* This is asked now, since Wine gives a handle another volume once its file is renamed. */
    vp_file_facts facts = vp_file_stat(fd);
    bool linked = aside && vp_folder_link(folder, name, aside);
    bool moved = aside && !linked && vp_folder_rename(folder, name, aside);
    if ((!aside || linked || moved) && vp_folder_rename(folder, fresh.text, name)) {
        adopt(file, fd);
        file->own = facts;
        return true;
    }
    int cause = errno;
    if (linked)
        vp_folder_remove(folder, aside);
    if (moved)
        vp_folder_rename(folder, aside, name);
    vp_file_close(fd);
    vp_folder_remove(folder, fresh.text);
    errno = cause;
    return false;
}

static bool create_in_place(vp_shared_file *file) {
    vp_location *location = &file->location;
    hidden_name backup = hide(file, "old");
    bool created;
    int fd = vp_location_claim(location, &created);
    /* A run that was killed together with its helper has left the earlier file aside. */
    if (fd >= 0 && !created && !vp_file_stat(fd).size &&
        vp_folder_stat(&location->folder, backup.text).is_regular &&
        vp_folder_rename(&location->folder, backup.text, location->name)) {
        vp_file_close(fd);
        fd = vp_location_claim(location, &created);
    }
    file->displaced = fd < 0 && errno == EBUSY;
    if (file->displaced)
        return adopt(file, vp_location_claim_free_name(location));
    if (!adopt(file, fd))
        return false;
    vp_folder_remove(&location->folder, backup.text);
    if (!created)
        file->earlier = file->own;
    return created || replace(file, backup.text);
}

static bool create_temporary(vp_shared_file *file) {
    vp_location *location = &file->location;
    int fd;
    do {
        uint64_t seed[] = {vp_monotonic_ns(), vp_process_id()};
        snprintf(location->name, sizeof location->name, "profile-%08x.vmprof",
                 (unsigned)vp_hash_bytes(seed, sizeof seed));
        fd = vp_folder_create(&location->folder, location->name, 0600);
    } while (fd < 0 && errno == EEXIST);
    return adopt(file, fd);
}

static void set_path(vp_shared_file *file) {
    vp_buffer path = {0};
    vp_buffer_printf(&path, "%s%s", file->location.folder.path, file->location.name);
    snprintf(file->path, sizeof file->path, "%s", vp_buffer_text(&path));
    vp_buffer_free(&path);
}

bool vp_shared_file_create(vp_shared_file *file, const char *path, vp_error *error) {
    char folder[VP_MAX_NAME], temporary[VP_MAX_NAME + 32];
    *file = (vp_shared_file){{append}, .fd = -1};
    vp_temporary_folder(folder);
    snprintf(temporary, sizeof temporary, "%s/profile-XXXXXXXX.vmprof", folder);
    if (!vp_locate(&file->location, path ? path : temporary, error))
        return false;
    if (path ? create_in_place(file) : create_temporary(file)) {
        set_path(file);
        return true;
    }
    vp_fail_system(error, "cannot write %s", path ? path : temporary);
    vp_file_close(file->fd);
    vp_folder_close(&file->location.folder);
    return false;
}

static vp_file_facts at_name(const vp_shared_file *file) {
    return vp_folder_stat(&file->location.folder, file->location.name);
}

bool vp_shared_file_is_in_place(const vp_shared_file *file) {
    return vp_same_file(at_name(file), file->own);
}

int vp_shared_file_read(const vp_shared_file *file) {
    int fd = vp_folder_read(&file->location.folder, file->location.name);
    if (fd < 0 || vp_same_file(vp_file_stat(fd), file->own))
        return fd;
    vp_file_close(fd);
    errno = ENOENT;
    return -1;
}

bool vp_shared_file_await_writers(const vp_shared_file *file, uint64_t timeout_ns) {
    static atomic_uint never_set;
    for (uint64_t start = vp_monotonic_ns();;) {
        bool alone = vp_file_lock(file->fd, true);
        vp_file_lock(file->fd, false);
        if (alone || vp_monotonic_ns() - start >= timeout_ns)
            return alone;
        vp_wait_on(&never_set, 0, POLL_NS);
    }
}

bool vp_shared_file_rename(vp_shared_file *file, const char *name) {
    const vp_folder *folder = &file->location.folder;
    return vp_shared_file_is_in_place(file) && is_free(folder, name) &&
           vp_folder_rename(folder, file->location.name, name);
}

static bool has_earlier(const vp_shared_file *file) {
    return file->earlier.exists &&
           vp_same_file(vp_folder_stat(&file->location.folder, hide(file, "old").text),
                        file->earlier);
}

/* A file that someone else has put at the name is not ours to replace. */
static bool move_earlier(const vp_shared_file *file, const char *name) {
    vp_location to = file->location;
    snprintf(to.name, sizeof to.name, "%s", name);
    vp_file_facts there = vp_folder_stat(&to.folder, name);
    if (there.is_regular && !vp_same_file(there, file->own))
        vp_file_close(vp_location_claim_free_name(&to));
    return vp_folder_rename(&to.folder, hide(file, "old").text, to.name);
}

bool vp_shared_file_rename_earlier(vp_shared_file *file, const char *name) {
    bool renamed = has_earlier(file) && move_earlier(file, name);
    file->earlier = (vp_file_facts){0};
    return renamed;
}

bool vp_shared_file_rotate(vp_shared_file *file, const char *name, vp_error *error) {
    vp_file_facts now = at_name(file);
    bool in_place = vp_same_file(now, file->own);
    if (!in_place && now.is_regular)
        return vp_fail(error, "cannot rotate %s, since another file has taken its place",
                       file->path);
    return replace(file, in_place ? name : NULL) ||
           vp_fail_system(error, "cannot move %s to %s", file->path, name);
}

void vp_shared_file_keep(vp_shared_file *file) {
    if (has_earlier(file))
        vp_folder_remove(&file->location.folder, hide(file, "old").text);
    file->earlier = (vp_file_facts){0};
}

static void restore_earlier(const vp_shared_file *file) {
    if (has_earlier(file))
        move_earlier(file, file->location.name);
    else if (vp_shared_file_is_in_place(file))
        vp_folder_remove(&file->location.folder, file->location.name);
}

void vp_shared_file_discard(vp_shared_file *file) {
    restore_earlier(file);
    vp_file_close(file->fd);
    file->fd = -1;
    file->own = file->earlier = (vp_file_facts){0};
}

void vp_shared_file_abandon(vp_shared_file *file) {
    if (vp_shared_file_is_in_place(file) && at_name(file).size)
        vp_shared_file_keep(file);
    else
        restore_earlier(file);
}
