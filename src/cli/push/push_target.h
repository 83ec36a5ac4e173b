/* Where profiles are pushed, under what name and with what credentials. */
#pragma once

#include "cli/command.h"
#include "cli/push/http.h"

/* --service, --tag, --tenant, --credentials, --ca-file */
extern const vp_option vp_push_options[];

typedef struct {
    vp_http *http;
    vp_buffer url;    /* the ingest API's, with the service and tags; each request adds its times */
    vp_buffer secret; /* kept to blank it out of the server's replies */
    size_t tags;
    bool dropped_labels; /* the user has been told that labels were left out */
} vp_push_target;

/* Checks everything that can be checked without the network, and takes the credentials out of the
 * environment. Must be freed even on failure. */
bool vp_push_target_open(const vp_arguments *arguments, const char *address, vp_push_target *target,
                         vp_error *error);
void vp_push_target_free(vp_push_target *target);
