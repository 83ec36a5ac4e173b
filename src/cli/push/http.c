#include "cli/push/http.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "platform/library.h"

/* These numbers are from curl.h. They are part of its ABI, so they never change. */
enum {
    OPTION_NO_PROGRESS = 43,
    OPTION_TIMEOUT = 13,
    OPTION_CONNECT_TIMEOUT = 78,
    OPTION_NO_SIGNAL = 99,
    OPTION_WRITE_DATA = 10001,
    OPTION_URL = 10002,
    OPTION_USER_PASSWORD = 10005,
    OPTION_ERROR_BUFFER = 10010,
    OPTION_POST_FIELDS = 10015,
    OPTION_USER_AGENT = 10018,
    OPTION_HEADERS = 10023,
    OPTION_PROGRESS_DATA = 10057,
    OPTION_CA_FILE = 10065,
    OPTION_NO_PROXY = 10177,
    OPTION_WRITE_FUNCTION = 20011,
    OPTION_PROGRESS_FUNCTION = 20219,
    OPTION_POST_SIZE = 30120,
    INFO_RESPONSE_CODE = 0x200002,
    ERROR_SIZE = 256,
};

/* A slow link can send the largest request in this time, and a dead server is soon given up. */
enum { CONNECT_SECONDS = 10, REQUEST_SECONDS = 60 };
/* An error message fits, and a server cannot fill our memory. */
enum { LONGEST_REPLY = 64 << 10 };

static struct {
    void *(*easy_init)(void);
    int (*easy_setopt)(void *handle, int option, ...);
    int (*easy_perform)(void *handle);
    int (*easy_getinfo)(void *handle, int what, ...);
    const char *(*easy_strerror)(int code);
    void (*easy_cleanup)(void *handle);
    void *(*slist_append)(void *list, const char *text);
    void (*slist_free_all)(void *list);
} curl;

struct vp_http {
    void *handle, *headers;
    atomic_bool cancelled;
    char problem[ERROR_SIZE];
};

static bool load_curl(vp_error *error) {
    const vp_library_symbol symbols[] = {
        {"curl_easy_init", (void *)&curl.easy_init},
        {"curl_easy_setopt", (void *)&curl.easy_setopt},
        {"curl_easy_perform", (void *)&curl.easy_perform},
        {"curl_easy_getinfo", (void *)&curl.easy_getinfo},
        {"curl_easy_strerror", (void *)&curl.easy_strerror},
        {"curl_easy_cleanup", (void *)&curl.easy_cleanup},
        {"curl_slist_append", (void *)&curl.slist_append},
        {"curl_slist_free_all", (void *)&curl.slist_free_all},
    };
    return vp_library_load("curl", 4, symbols, VP_COUNT(symbols)) ||
           vp_fail(error, "pushing needs libcurl, which is not installed");
}

static size_t take_reply(const char *bytes, size_t size, size_t count, void *context) {
    vp_buffer *reply = context;
    vp_buffer_add(reply, bytes, VP_MIN(size * count, LONGEST_REPLY - reply->size));
    return size * count;
}

static int is_cancelled(void *context, int64_t to_get, int64_t got, int64_t to_send, int64_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return atomic_load(&((vp_http *)context)->cancelled);
}

static bool add_header(vp_http *self, const char *name, const char *value) {
    vp_buffer line = {0};
    vp_buffer_printf(&line, "%s%s", name, value);
    void *longer = line.failed ? NULL : curl.slist_append(self->headers, vp_buffer_text(&line));
    vp_buffer_free(&line);
    self->headers = longer ? longer : self->headers;
    return longer;
}

static bool configure(vp_http *self, const vp_http_settings *settings) {
    const char *secret = settings->authorization;
    bool bearer = secret && vp_starts_with(secret, "Bearer ");
    void *handle = self->handle;
    return add_header(self, "Content-Type: ", "application/octet-stream") &&
           add_header(self, "Expect:", "") &&
           (!bearer || add_header(self, "Authorization: ", secret)) &&
           (!settings->header || add_header(self, settings->header, "")) &&
           !curl.easy_setopt(handle, OPTION_HEADERS, self->headers) &&
           (!secret || bearer || !curl.easy_setopt(handle, OPTION_USER_PASSWORD, secret)) &&
           (!settings->ca_file || !curl.easy_setopt(handle, OPTION_CA_FILE, settings->ca_file)) &&
           (!settings->bypass_proxy || !curl.easy_setopt(handle, OPTION_NO_PROXY, "*")) &&
           !curl.easy_setopt(handle, OPTION_USER_AGENT, "vmprof/" VP_VERSION) &&
           !curl.easy_setopt(handle, OPTION_NO_SIGNAL, 1L) &&
           !curl.easy_setopt(handle, OPTION_CONNECT_TIMEOUT, (long)CONNECT_SECONDS) &&
           !curl.easy_setopt(handle, OPTION_TIMEOUT, (long)REQUEST_SECONDS) &&
           !curl.easy_setopt(handle, OPTION_ERROR_BUFFER, self->problem) &&
           !curl.easy_setopt(handle, OPTION_WRITE_FUNCTION, take_reply) &&
           !curl.easy_setopt(handle, OPTION_NO_PROGRESS, 0L) &&
           !curl.easy_setopt(handle, OPTION_PROGRESS_FUNCTION, is_cancelled) &&
           !curl.easy_setopt(handle, OPTION_PROGRESS_DATA, self);
}

vp_http *vp_http_new(const vp_http_settings *settings, vp_error *error) {
    if (!load_curl(error))
        return NULL;
    vp_http *self = calloc(1, sizeof *self);
    if (self)
        self->handle = curl.easy_init();
    if (self && self->handle && configure(self, settings))
        return self;
    vp_http_free(self);
    vp_fail(error, "cannot set up libcurl");
    return NULL;
}

void vp_http_free(vp_http *self) {
    if (!self)
        return;
    curl.easy_cleanup(self->handle);
    curl.slist_free_all(self->headers);
    free(self);
}

long vp_http_post(vp_http *self, const char *url, const vp_buffer *body, vp_buffer *reply,
                  vp_error *error) {
    *self->problem = 0;
    reply->size = 0;
    curl.easy_setopt(self->handle, OPTION_WRITE_DATA, reply);
    curl.easy_setopt(self->handle, OPTION_POST_SIZE, (int64_t)body->size);
    curl.easy_setopt(self->handle, OPTION_POST_FIELDS, body->bytes);
    int code = curl.easy_setopt(self->handle, OPTION_URL, url);
    if (!code)
        code = curl.easy_perform(self->handle);
    long status = 0;
    if (!code)
        curl.easy_getinfo(self->handle, INFO_RESPONSE_CODE, &status);
    else if (atomic_load(&self->cancelled))
        vp_fail(error, "the server did not answer in time");
    else
        vp_fail(error, "%s", *self->problem ? self->problem : curl.easy_strerror(code));
    return status;
}

void vp_http_cancel(vp_http *self) {
    atomic_store(&self->cancelled, true);
}

void vp_add_url_encoded(vp_buffer *url, const char *text) {
    for (const uint8_t *next = (const uint8_t *)text; *next; next++)
        vp_buffer_printf(url, isalnum(*next) || strchr("-._~", *next) ? "%c" : "%%%02X", *next);
}
