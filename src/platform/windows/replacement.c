#include "platform/folder.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "platform/windows/win32.h"

typedef struct {
    vp_output output;
    HANDLE file;
    bool doomed;
    vp_location *location; /* NULL if it was opened by its path */
    char target[VP_MAX_NAME];
    char temporary[VP_MAX_NAME]; /* empty when the target is written directly */
} replacement;

static bool write_all(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    replacement *self = (replacement *)output;
    return vp_write_file(self->file, bytes, size) ||
           vp_fail_system(error, "cannot write %s", self->target);
}

/* The system deletes a doomed file when it is closed, even if that is because we are killed. */
static bool doom(HANDLE file, bool doomed) {
    FILE_DISPOSITION_INFO fate = {doomed};
    return SetFileInformationByHandle(file, FileDispositionInfo, &fate, sizeof fate) ||
           vp_set_errno();
}

static HANDLE open_target(replacement *self, const char *path) {
    snprintf(self->target, sizeof self->target, "%.4095s", path);
    if (strcmp(path, "-") == 0)
        return vp_copy_descriptor(1);
    HANDLE file = vp_open_file(path, GENERIC_WRITE, OPEN_EXISTING);
    if (file ? GetFileType(file) != FILE_TYPE_DISK : errno != ENOENT || !*path)
        return file;
    if (file) {
        vp_path_of_file(file, self->target);
        CloseHandle(file);
    }
    /* Beside the target, since a rename cannot leave its volume. */
    int folder = (int)(vp_base_name(self->target) - self->target);
    unsigned attempt = 0;
    do {
        snprintf(self->temporary, sizeof self->temporary, "%.*s.vmprof-%lu-%u.tmp", folder,
                 self->target, GetCurrentProcessId(), attempt++);
        file = vp_open_file(self->temporary, GENERIC_WRITE | DELETE, CREATE_NEW);
    } while (!file && errno == EEXIST);
    self->doomed = file && doom(file, true);
    return file;
}

static vp_output *open_replacement(const char *path, vp_location *location, vp_error *error) {
    replacement *self = calloc(1, sizeof *self);
    if (self && (self->file = open_target(self, path))) {
        self->output.write = write_all;
        self->location = location;
        return &self->output;
    }
    vp_fail_system(error, "cannot write %s", path);
    free(self);
    return NULL;
}

vp_output *vp_replacement_open(const char *path, vp_error *error) {
    vp_location location;
    if (vp_file_size(path) && vp_locate(&location, path, error) && vp_location_is_busy(&location)) {
        vp_fail(error, "cannot write %s, since a run is being recorded to it", path);
        return NULL;
    }
    return open_replacement(path, NULL, error);
}

vp_output *vp_replacement_open_at(vp_location *location, vp_error *error) {
    char path[VP_MAX_NAME + VP_MAX_FILE_NAME];
    snprintf(path, sizeof path, "%s%s", location->folder.path, location->name);
    return open_replacement(path, location, error);
}

static bool take_location(const replacement *self) {
    vp_location *location = self->location;
    bool created;
    int claim = vp_location_claim_unchanged(location, &created);
    bool done = claim >= 0 &&
                vp_folder_rename(&location->folder, vp_base_name(self->temporary), location->name);
    vp_file_close(claim);
    return done;
}

/* ReplaceFile keeps who may read the old file, but needs there to be one. */
static bool take_place(const replacement *self) {
    if (self->location)
        return take_location(self);
    vp_wide target, temporary;
    return ReplaceFileW(vp_widen(&target, self->target), vp_widen(&temporary, self->temporary),
                        NULL, REPLACEFILE_IGNORE_MERGE_ERRORS, NULL, NULL) ||
           vp_move_file(self->temporary, self->target, true);
}

bool vp_replacement_close(vp_output *output, bool keep, vp_error *error) {
    replacement *self = (replacement *)output;
    if (keep && self->doomed && !doom(self->file, false))
        keep = vp_fail_system(error, "cannot write %s", self->target);
    CloseHandle(self->file);
    if (keep && *self->temporary && !take_place(self))
        keep = vp_fail_system(error, "cannot write %s", self->target);
    if (!keep && *self->temporary)
        vp_delete_file(self->temporary);
    free(self);
    return keep;
}
