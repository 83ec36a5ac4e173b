/* What a command and its collector's process say to each other. */
#pragma once

#include "base/error.h"
#include "collector/service.h"

/* Each gets one answer. The collector takes the end of the connection as a request to finish. */
typedef struct {
    enum { VP_ASK_ROTATE, VP_ASK_ATTACH, VP_ASK_STATUS, VP_ASK_FINISH } kind;
    uint32_t pid;
    bool with_children;
    uint64_t patience_ns;
} vp_control_request;

typedef struct {
    bool is_remark; /* it answers nothing, and its text is for the user */
    bool failed, has_processes;
    vp_error error;
} vp_control_answer;

/* Runs the collector in this process until its work is done. Either socket may be -1. */
void vp_serve(vp_service_kind kind, const vp_settings *settings, int output, int listener,
              int control);
