/* Loading profiles, with the options that every command which reads them shares. */
#pragma once

#include "cli/command.h"
#include "formats/formats.h"

#define VP_DEFAULT_PROFILE "profile.vmprof"

/* --wall, --peak, --live, --allocated */
extern const vp_option vp_view_options[];
/* --label, --thread, --process, --from, --to, --focus, --hide, --group-by */
extern const vp_option vp_filter_options[];

/* Merges the files, or VP_DEFAULT_PROFILE if there are none, and applies the filter options. NULL
 * on failure. */
vp_profile *vp_load_inputs(const vp_arguments *arguments, char *const *paths, size_t count,
                           vp_error *error);
/* Replaces `*profile` by what the filter options select of it, if any were given. */
bool vp_apply_filter_options(const vp_arguments *arguments, vp_profile **profile, vp_error *error);
/* Whether a view of the heap was asked for, and which. */
bool vp_wants_heap_view(const vp_arguments *arguments, vp_heap_view *view);
bool vp_check_one_view(const vp_arguments *arguments, vp_error *error);
/* Fails if the profile, which is called `name`, lacks the view that was asked for. */
bool vp_check_has_view(const vp_arguments *arguments, const vp_profile *profile, const char *name,
                       vp_error *error);
/* Makes the profile's samples those of the heap's view, if one was asked for. */
bool vp_apply_heap_view(const vp_arguments *arguments, vp_profile *profile, vp_error *error);
/* From the view, --no-source, --no-library-source and the first operand. */
vp_write_options vp_write_options_of(const vp_arguments *arguments);

/* Fails if an operand names the same file as `output`, alone or as in --option=FILE. */
bool vp_check_not_an_operand(const vp_arguments *arguments, const char *output, vp_error *error);
