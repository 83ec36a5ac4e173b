/*     Austin               P4321;T0:4322;
 *     py-spy               process 4321:"python app.py";thread (4322): worker;
 *     stackcollapse-perf   python-4321/4322;
 *
 * Without its IDs, perf's name for a thread cannot be told from a function, and stays a frame. */
#include "formats/folded/owner.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define PROCESS "process "
#define THREAD "thread ("

/* Each of these gives what follows its part of `text`, or NULL if the text does not begin so. */

static const char *after(const char *text, const char *start, const char *digits) {
    if (!text || !vp_starts_with(text, start))
        return NULL;
    text += strlen(start);
    return strspn(text, digits) ? text + strspn(text, digits) : NULL;
}

static const char *after_frame(const char *text) {
    text += strcspn(text, ";");
    return text + (*text == ';');
}

static const char *after_austin(const char *text) {
    const char *rest = after(after(text, "P", DIGITS), ";T", DIGITS "abcdefx:");
    return rest && (*rest == ';' || !*rest) ? after_frame(rest) : NULL;
}

/* The command may hold semicolons. */
static const char *after_process(const char *text) {
    const char *rest = after(text, PROCESS, DIGITS);
    if (!rest || !vp_starts_with(rest, ":\""))
        return NULL;
    const char *end = strstr(rest + 2, "\";");
    return end ? end + 2 : rest + strlen(rest);
}

static const char *after_thread(const char *text) {
    const char *rest = after(text, THREAD, DIGITS "xABCDEF");
    return rest && *rest == ')' ? after_frame(rest) : NULL;
}

/* Where "-PID/TID" begins in the first frame. The PID is "?" if perf did not print it. */
static const char *find_perf_ids(const char *text) {
    const char *end = text + strcspn(text, ";"), *dash = end;
    while (dash > text && *dash != '-')
        dash--;
    return dash > text && after(after(dash, "-", DIGITS "?"), "/", DIGITS) == end ? dash : NULL;
}

size_t vp_folded_owner_size(const char *stack) {
    const char *rest = find_perf_ids(stack) ? after_frame(stack) : after_austin(stack);
    if (rest)
        return (size_t)(rest - stack);
    /* A child process comes after all its ancestors. */
    for (rest = stack; after_process(rest);)
        rest = after_process(rest);
    return (size_t)((after_thread(rest) ? after_thread(rest) : rest) - stack);
}

static void parse_py_spy(char *text, vp_folded_owner *owner) {
    for (const char *rest; (rest = after_process(text));) {
        char *command;
        owner->pid = (uint32_t)strtoul(text + strlen(PROCESS), &command, 10);
        owner->command = command + strlen(":\"");
        text += rest - text;
        char *quote = text - 1 - (text[-1] == ';');
        if (quote >= owner->command && *quote == '"')
            *quote = 0;
    }
    if (!after_thread(text))
        return;
    owner->tid = strtoull(text + strlen(THREAD), &text, 0);
    text[strcspn(text, ";")] = 0;
    if (vp_starts_with(text, "): "))
        owner->thread_name = text + strlen("): ");
}

vp_folded_owner vp_parse_folded_owner(char *text) {
    vp_folded_owner owner = {.command = "", .thread_name = ""};
    const char *ids = find_perf_ids(text);
    if (ids) {
        owner.pid = (uint32_t)strtoul(ids + 1, NULL, 10);
        owner.tid = strtoull(strchr(ids, '/') + 1, NULL, 10);
        owner.thread_name = text;
        text[ids - text] = 0;
    } else if (after_austin(text)) {
        /* The thread's number may follow that of its interpreter. */
        const char *colon = strchr(text, ':'), *thread = (colon ? colon : strchr(text, 'T')) + 1;
        owner.pid = (uint32_t)strtoul(text + 1, NULL, 10);
        owner.tid = strtoull(thread, NULL, strpbrk(thread, "abcdefx") ? 16 : 10);
        owner.is_austin = true;
    } else {
        parse_py_spy(text, &owner);
    }
    return owner;
}
