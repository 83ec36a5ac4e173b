#include "cli/push/pyroscope.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "cli/pieces.h"
#include "formats/export.h"
#include "formats/pprof.h"
#include "profile/filter.h"

/* By default the server refuses a request with over 16,000 samples or 4 MiB once unpacked, and a
 * label's value over 2,048 bytes. */
enum { MOST_SAMPLES = 10000, MOST_BYTES = 3 << 20, LONGEST_VALUE = 400 };

typedef struct {
    vp_output output;
    vp_buffer body;
    vp_push_target *target;
    vp_profile *profile;
    unsigned requests, sent; /* the first `sent` requests are behind us */
} upload;

static bool add_to_body(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_buffer *body = &((upload *)output)->body;
    vp_buffer_add(body, bytes, size);
    return !body->failed || vp_fail_memory(error);
}

/* One label that the server dislikes would have it refuse the whole profile. */
static vp_label tame_label(vp_profile *profile, vp_label label, vp_buffer *text) {
    const char *key = label.key;
    bool reserved = !*key || (*key >= '0' && *key <= '9') || !strcmp(key, "service_name");
    text->size = 0;
    vp_buffer_printf(text, "%s%.*s", reserved ? "label_" : "", LONGEST_VALUE, key);
    for (size_t i = 0; i < text->size; i++) {
        uint8_t letter = text->bytes[i] | 0x20, digit = text->bytes[i];
        if ((letter < 'a' || letter > 'z') && (digit < '0' || digit > '9'))
            text->bytes[i] = '_';
    }
    if (vp_starts_with(vp_buffer_text(text), "__"))
        text->bytes[0] = 'x';
    key = vp_profile_text(profile, vp_buffer_text(text));
    text->size = 0;
    vp_buffer_printf(text, "%.*s", LONGEST_VALUE, label.value);
    return (vp_label){key, vp_profile_text(profile, vp_buffer_text(text))};
}

/* Also drops threads: the server keeps a series for each set of labels, and IDs never repeat. */
static bool prepare_samples(vp_profile *profile) {
    size_t sets = profile->label_sets.count;
    vp_id *tamed = calloc(sets, sizeof *tamed);
    VP_ARRAY(vp_label) labels = {0};
    vp_buffer text = {0};
    bool ok = tamed;
    for (vp_id id = 1; ok && id < sets; id++) {
        vp_label_set set = profile->label_sets.items[id];
        labels.count = 0;
        for (uint32_t i = 0; ok && i < set.count; i++) {
            vp_label label = tame_label(profile, set.labels[i], &text);
            ok = !text.failed && label.key && label.value && vp_array_push(&labels, label);
        }
        tamed[id] =
            ok ? vp_profile_add_label_set(profile, (vp_label_set){labels.items, set.count}) : 0;
        ok = tamed[id];
    }
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        vp_sample *sample = &profile->samples.items[i];
        sample->labels = tamed[sample->labels];
        sample->thread = 0;
    }
    vp_array_free(&labels);
    vp_buffer_free(&text);
    free(tamed);
    return ok &&
           vp_merge_samples(profile->samples.items, &profile->samples.count, profile->stacks.count);
}

/* A server or proxy may quote the request back, so its words are shown only when they explain a
 * refusal of the content, and never if they may hold the credentials. */
static vp_push_result explain(upload *self, long status, vp_buffer *reply, vp_error *error) {
    bool refused = status == 400 || status == 413 || status == 422;
    char *words = (char *)vp_buffer_text(reply);
    const char *secret = vp_buffer_text(&self->target->secret);
    char start[9];
    snprintf(start, sizeof start, "%s", secret + strcspn(secret, ": ") + (*secret != 0));
    bool quotes = *secret && (strstr(words, start) || strstr(words, "Basic "));
    if (status == 401 || status == 403)
        vp_fail(error, "the server %s (HTTP %ld)",
                *secret ? "did not accept the credentials" : "wants credentials", status);
    else if (refused && !quotes && *words)
        vp_fail(error, "HTTP %ld: %.*s", status, (int)strcspn(words, "\r\n"), words);
    else
        vp_fail(error, "the server answered HTTP %ld", status);
    return refused ? VP_PUSH_REFUSED : VP_PUSH_LATER;
}

static vp_push_result post(upload *self, const vp_pprof_content *content, vp_error *error) {
    vp_buffer url = {0}, reply = {0};
    vp_buffer_printf(&url, "%s&from=%" PRIu64 "&until=%" PRIu64, vp_buffer_text(&self->target->url),
                     (uint64_t)(content->start_ns / VP_SECOND),
                     (uint64_t)(content->end_ns / VP_SECOND + 1));
    long status =
        vp_http_post(self->target->http, vp_buffer_text(&url), &self->body, &reply, error);
    vp_push_result result = status / 100 == 2 ? VP_PUSH_SENT
                            : status          ? explain(self, status, &reply, error)
                                              : VP_PUSH_LATER;
    self->sent += result == VP_PUSH_SENT;
    vp_buffer_free(&url);
    vp_buffer_free(&reply);
    return result;
}

/* A gzip stream ends with its size once unpacked. */
static uint32_t unpacked_size(const vp_buffer *gzip) {
    const uint8_t *end = gzip->bytes + gzip->size;
    return end[-4] | (uint32_t)end[-3] << 8 | (uint32_t)end[-2] << 16 | (uint32_t)end[-1] << 24;
}

/* The same file always makes the same requests, so a later try can skip those that got through. */
static vp_push_result send_samples(upload *self, vp_pprof_content content, vp_error *error) {
    vp_push_result result = VP_PUSH_SENT;
    for (size_t left = content.count, most = MOST_SAMPLES; left && result == VP_PUSH_SENT;) {
        content.count = VP_MIN(left, most);
        self->body.size = 0;
        if (!vp_pprof_write_content(self->profile, &content, &self->output, error))
            return VP_PUSH_LATER;
        if (content.count > 1 && unpacked_size(&self->body) > MOST_BYTES) {
            most = content.count / 2;
            continue;
        }
        if (self->requests++ >= self->sent)
            result = post(self, &content, error);
        content.samples += content.count;
        left -= content.count;
    }
    return result;
}

/* The views go apart, since the server files any profile that has wall time under "wall". */
static vp_push_result send_views(upload *self, vp_error *error) {
    vp_profile *profile = self->profile;
    vp_pprof_content content = {0};
    vp_profile_span(profile, &content.start_ns, &content.end_ns);
    if (!content.start_ns)
        content.start_ns = content.end_ns = (uint64_t)time(NULL) * VP_SECOND;
    bool waits = false;
    for (size_t i = 1; i < profile->processes.count; i++)
        waits |= (profile->processes.items[i].flags & VP_PROCESS_WAITS) != 0;
    vp_sample *view =
        prepare_samples(profile) ? calloc(profile->samples.count + 1, sizeof *view) : NULL;
    vp_push_result result = view ? VP_PUSH_SENT : VP_PUSH_LATER;
    if (!view)
        vp_fail_memory(error);
    for (int wall = 0; wall <= waits && result == VP_PUSH_SENT; wall++) {
        content.count = 0;
        for (size_t i = 0; i < profile->samples.count; i++)
            if (vp_in_view(&profile->samples.items[i], wall))
                view[content.count++] = profile->samples.items[i];
        content.samples = view;
        content.wall = wall;
        result = send_samples(self, content, error);
    }
    free(view);
    return result;
}

vp_push_result vp_push_file(vp_push_target *target, const char *path, vp_error *error) {
    vp_piece piece = vp_piece_of(path);
    upload self = {{add_to_body},
                   .target = target,
                   .profile = vp_load(&path, 1, error),
                   .sent = piece.requests_sent};
    if (!self.profile)
        return VP_PUSH_REFUSED;
    vp_error cause;
    vp_push_result result = send_views(&self, &cause);
    if (result != VP_PUSH_SENT)
        vp_fail(error, "cannot push %s: %s", path, cause.message);
    if (piece.unsent) {
        vp_buffer name = {0};
        piece.unsent = result != VP_PUSH_SENT;
        piece.requests_sent = self.sent;
        if (rename(path, vp_piece_path(path, piece, &name)) != 0 && result == VP_PUSH_SENT) {
            vp_fail_system(error, "%s was sent, but cannot be marked so", path);
            result = VP_PUSH_REFUSED;
        }
        vp_buffer_free(&name);
    }
    vp_buffer_free(&self.body);
    vp_profile_free(self.profile);
    return result;
}
