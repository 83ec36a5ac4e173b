#include "cli/push/pyroscope.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/push/limits.h"
#include "cli/segments.h"
#include "formats/pprof.h"
#include "platform/system.h"

typedef struct {
    vp_output output;
    vp_buffer body;
    vp_push_target *target;
    vp_profile *profile;
    unsigned requests, sent;   /* the first `sent` requests need not be made again */
    uint64_t too_old_until_ns; /* the end of the last interval that the server found too old */
} upload;

static bool add_to_body(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_buffer *body = &((upload *)output)->body;
    vp_buffer_add(body, bytes, size);
    return !body->failed || vp_fail_memory(error);
}

/* Through the ingest API, every failure is HTTP 422, passing ones included. Only the code inside
 * the message tells that the profile itself is at fault. */
static bool is_refusal(long status, const char *words) {
    return status == 400 || status == 413 || (status == 422 && strstr(words, "invalid_argument: "));
}

static bool is_rate_limit(long status, const char *words) {
    return status == 429 || (status == 422 && strstr(words, "push rate limit"));
}

/* The same refusal is given to a profile from the future. Its times sort as text. */
static bool is_too_old(long status, const char *words) {
    static const char OURS[] = "(profile timestamp: ", OLDEST[] = "ingestion window starts at ";
    const char *ours = strstr(words, OURS), *oldest = strstr(words, OLDEST);
    return is_refusal(status, words) && ours && oldest &&
           strncmp(ours + strlen(OURS), oldest + strlen(OLDEST), strlen("2027-01-01 12:00:00")) <=
               0;
}

/* The server lists all the labels before it gives the reason, so they are left out. */
static void quote_server(long status, const char *words, vp_error *error) {
    const char *end = words + strcspn(words, "\r\n"), *labels = strstr(words, "'{");
    const char *rest = labels ? strstr(labels, "}'") : NULL;
    if (rest && rest < end)
        vp_fail(error, "HTTP %ld: %.*s'{...%.*s", status, (int)(labels - words), words,
                (int)(end - rest), rest);
    else
        vp_fail(error, "HTTP %ld: %.*s", status, (int)(end - words), words);
}

/* A server or proxy may quote the request back, so its words are shown only when they are about the
 * content, and never if they may hold the credentials. */
static vp_push_result explain(upload *self, long status, const char *words, vp_error *error) {
    bool refused = is_refusal(status, words);
    const char *secret = vp_buffer_text(&self->target->secret);
    char start[9];
    snprintf(start, sizeof start, "%s", secret + strcspn(secret, ": ") + (*secret != 0));
    bool quotes = *secret && (strstr(words, start) || strstr(words, "Basic "));
    if (status == 401 || status == 403)
        vp_fail(error, "the server %s (HTTP %ld)",
                *secret ? "did not accept the credentials" : "wants credentials", status);
    else if ((refused || status == 422 || status == 429) && !quotes && *words)
        quote_server(status, words, error);
    else
        vp_fail(error, "the server answered HTTP %ld", status);
    return refused ? VP_PUSH_REFUSED : VP_PUSH_LATER;
}

/* The requests of one file can use up the server's burst, which is whole again in half a second. */
static long post_patiently(upload *self, const char *url, vp_buffer *reply, vp_error *error) {
    enum { MOST_TRIES = 4 };
    static atomic_uint never;
    for (int tries = 1;; tries++) {
        long status = vp_http_post(self->target->http, url, &self->body, reply, error);
        if (tries == MOST_TRIES || !is_rate_limit(status, vp_buffer_text(reply)))
            return status;
        vp_wait_on(&never, 0, VP_SECOND / 2);
    }
}

/* A request that is too old counts as done, since the later ones of its file may still get in. */
static vp_push_result post(upload *self, const vp_pprof_content *content, vp_error *error) {
    vp_buffer url = {0}, reply = {0};
    vp_buffer_printf(&url, "%s&from=%" PRIu64 "&until=%" PRIu64, vp_buffer_text(&self->target->url),
                     (uint64_t)(content->start_ns / VP_SECOND),
                     (uint64_t)(content->end_ns / VP_SECOND + 1));
    long status = post_patiently(self, vp_buffer_text(&url), &reply, error);
    vp_push_result result = VP_PUSH_SENT;
    if (status / 100 == 2)
        self->sent = self->requests;
    else if (is_too_old(status, vp_buffer_text(&reply)))
        self->too_old_until_ns = content->end_ns;
    else
        result = status ? explain(self, status, vp_buffer_text(&reply), error) : VP_PUSH_LATER;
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
    size_t *count = content.only_heap ? &content.site_count : &content.count;
    for (size_t left = *count, most = VP_PUSH_MOST_SAMPLES; left && result == VP_PUSH_SENT;) {
        *count = VP_MIN(left, most);
        self->body.size = 0;
        if (!vp_pprof_write_content(self->profile, &content, &self->output, error))
            return VP_PUSH_LATER;
        if (unpacked_size(&self->body) > VP_PUSH_MOST_BYTES) {
            most = *count / 2;
            if (most)
                continue;
            vp_fail(error, "the names of one stack take over 1 MiB, too much for the server");
            return VP_PUSH_REFUSED;
        }
        if (self->requests++ >= self->sent && content.end_ns > self->too_old_until_ns)
            result = post(self, &content, error);
        if (content.only_heap)
            content.sites += *count;
        else
            content.samples += *count;
        left -= *count;
    }
    return result;
}

static vp_push_result fail_for_memory(vp_error *error) {
    vp_fail_memory(error);
    return VP_PUSH_LATER;
}

/* CPU time and wall time go in separate requests, since the server files any profile that has wall
 * time under "wall". */
static vp_push_result send_views(upload *self, const vp_interval *interval, vp_id cut_frame,
                                 vp_error *error) {
    const vp_profile *profile = self->profile;
    bool waits = false;
    for (size_t i = 1; i < profile->processes.count; i++)
        waits |= (profile->processes.items[i].flags & VP_PROCESS_WAITS) != 0;
    vp_sample *view = calloc(interval->samples.count + 1, sizeof *view);
    if (!view)
        return fail_for_memory(error);
    vp_push_result result = VP_PUSH_SENT;
    for (int wall = 0; wall <= waits && result == VP_PUSH_SENT; wall++) {
        vp_pprof_content content = {view,
                                    0,
                                    interval->start_ns,
                                    interval->end_ns,
                                    .wall = wall,
                                    .most_frames = VP_PUSH_MOST_FRAMES,
                                    .cut_frame = cut_frame};
        for (size_t i = 0; i < interval->samples.count; i++)
            if (vp_in_view(&interval->samples.items[i], wall))
                view[content.count++] = interval->samples.items[i];
        result = send_samples(self, content, error);
    }
    free(view);
    return result;
}

/* The server knows a heap profile by its sample types, and files it under "memory". */
static vp_push_result send_heap(upload *self, const vp_heap_sums *heap,
                                const vp_intervals *intervals, size_t index, vp_id cut_frame,
                                vp_error *error) {
    vp_heap_site *sites = calloc(heap->sites.count + 1, sizeof *sites);
    if (!sites)
        return fail_for_memory(error);
    vp_pprof_content content = {
        .start_ns = intervals->items[index].start_ns,
        .end_ns = intervals->items[index].end_ns,
        .most_frames = VP_PUSH_MOST_FRAMES,
        .cut_frame = cut_frame,
        .heap = true,
        .only_heap = true,
        .view = VP_VIEW_LIVE,
        .sites = sites,
        .site_count = vp_heap_of_interval(self->profile, heap, intervals, index, sites)};
    vp_push_result result = send_samples(self, content, error);
    free(sites);
    return result;
}

static vp_push_result explain_age(const upload *self, const vp_intervals *intervals,
                                  vp_error *error) {
    static const char LIMIT[] = "which by default takes only the last hour (reject_older_than)";
    uint64_t start_ns = intervals->items[0].start_ns;
    if (self->too_old_until_ns == intervals->items[intervals->count - 1].end_ns)
        vp_fail(error, "it is too old for the server, %s", LIMIT);
    else
        vp_fail(error, "its first %.0f min are too old for the server, %s. The rest was sent",
                (double)(self->too_old_until_ns - start_ns) / 60e9, LIMIT);
    return VP_PUSH_REFUSED;
}

static bool fit_labels(upload *self) {
    vp_push_target *target = self->target;
    size_t most = VP_PUSH_MOST_LABELS - target->tags;
    bool had_dropped = target->dropped_labels;
    bool ok = vp_fit_labels(self->profile, most, &target->dropped_labels);
    if (target->dropped_labels && !had_dropped)
        vp_remark(
            "the server has room for %zu of a sample's labels, so the last by name are left out",
            most);
    return ok;
}

static vp_push_result send_profile(upload *self, vp_error *error) {
    vp_profile *profile = self->profile;
    vp_id marker =
        vp_profile_add_function(profile, (vp_function){VP_KIND_MARKER, "[truncated]", ""});
    vp_id cut_frame = marker ? vp_profile_add_frame(profile, (vp_frame){marker}) : 0;
    vp_intervals intervals = {0};
    vp_heap_sums heap = {0};
    bool ready = cut_frame && fit_labels(self) && vp_cut_into_intervals(profile, &intervals) &&
                 vp_sum_heap(profile, &heap);
    vp_push_result result = ready ? VP_PUSH_SENT : fail_for_memory(error);
    for (size_t i = 0; i < intervals.count && result == VP_PUSH_SENT; i++) {
        result = send_views(self, &intervals.items[i], cut_frame, error);
        if (result == VP_PUSH_SENT)
            result = send_heap(self, &heap, &intervals, i, cut_frame, error);
    }
    if (result == VP_PUSH_SENT && self->too_old_until_ns)
        result = explain_age(self, &intervals, error);
    vp_heap_sums_free(&heap);
    vp_intervals_free(&intervals);
    return result;
}

/* Whoever may write to a folder of segments could otherwise have us send any file that we can read.
 */
static vp_profile *load(const vp_folder *folder, const char *path, vp_segment segment,
                        vp_error *error) {
    return segment.unsent && !folder ? vp_load_descriptor(vp_open_unless_link(path), path, error)
                                     : vp_load_from(folder, &path, 1, error);
}

vp_push_result vp_push_file(vp_push_target *target, const vp_folder *folder, const char *path,
                            vp_error *error) {
    vp_segment segment = vp_segment_of(path);
    upload self = {{add_to_body},
                   .target = target,
                   .profile = load(folder, path, segment, error),
                   .sent = segment.requests_sent};
    if (!self.profile)
        return VP_PUSH_REFUSED;
    vp_error cause;
    vp_push_result result = send_profile(&self, &cause);
    if (result != VP_PUSH_SENT)
        vp_fail(error, "cannot push %s: %s", path, cause.message);
    if (segment.unsent) {
        vp_buffer name = {0};
        segment.unsent = result != VP_PUSH_SENT;
        segment.requests_sent = self.sent;
        const char *marked = vp_segment_path(path, segment, &name);
        if (!(folder ? vp_folder_rename(folder, path, marked) : !rename(path, marked)) &&
            result == VP_PUSH_SENT) {
            vp_fail_system(error, "%s was sent, but cannot be marked so", path);
            result = VP_PUSH_REFUSED;
        }
        vp_buffer_free(&name);
    }
    vp_buffer_free(&self.body);
    vp_profile_free(self.profile);
    return result;
}
