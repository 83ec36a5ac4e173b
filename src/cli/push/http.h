/* HTTP requests through libcurl, which is loaded when the first client is made. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct vp_http vp_http;

typedef struct {
    const char *authorization; /* "USER:PASSWORD" or "Bearer TOKEN"; NULL for none */
    const char *header;        /* one more line; may be NULL */
    const char *ca_file;       /* NULL for the system's certificates */
    bool bypass_proxy;
} vp_http_settings;

/* Copies the settings. NULL on failure. */
vp_http *vp_http_new(const vp_http_settings *settings, vp_error *error);
void vp_http_free(vp_http *http);

/* The response's status, with the start of its body in `reply`; 0 if there was none. Redirects are
 * not followed, so that credentials go only where the user sent them. */
long vp_http_post(vp_http *http, const char *url, const vp_buffer *body, vp_buffer *reply,
                  vp_error *error);
/* From any thread: has this request and all later ones fail within a second. */
void vp_http_cancel(vp_http *http);

/* Spells all but unreserved characters as %XX. */
void vp_add_url_encoded(vp_buffer *url, const char *text);
