#include "recorder/caveats.h"

#include "recorder/read_section.h"
#include "recorder/recorder.h"
#include "recorder/result.h"

/* Each is followed by its NUL. A report shows only the first few. */
static char sentences[4 * VP_MAX_NAME];
static size_t size;

static void send_caveat(const char *sentence) {
    vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_CAVEAT, 0, sentence, strlen(sentence));
}

void vp_send_caveats(void) {
    vp_lock_take(&vp_labels_lock);
    for (const char *next = sentences; next < sentences + size; next += strlen(next) + 1)
        send_caveat(next);
    vp_lock_release(&vp_labels_lock);
}

void vp_send_caveat_now(const char *sentence) {
    vp_read_section section;
    if (vp_read_section_enter(&section)) {
        send_caveat(sentence);
        vp_read_section_leave(&section);
    }
}

static bool keep(const char *sentence) {
    for (const char *next = sentences; next < sentences + size; next += strlen(next) + 1)
        if (!strcmp(next, sentence))
            return true;
    if (strlen(sentence) >= sizeof sentences - size)
        return false;
    memcpy(sentences + size, sentence, strlen(sentence) + 1);
    size += strlen(sentence) + 1;
    vp_send_caveat_now(sentence);
    return true;
}

vmprof_result vmprof_add_caveat(const char *sentence) {
    if (!sentence || strlen(sentence) >= VP_MAX_NAME)
        return vp_refuse(VMPROF_INVALID, "a caveat is a text of under %d bytes", VP_MAX_NAME);
    vp_lock_take(&vp_labels_lock);
    bool kept = keep(sentence);
    vp_lock_release(&vp_labels_lock);
    return kept ? VMPROF_OK : vp_refuse(VMPROF_NO_MEMORY, "there is no room for another caveat");
}
