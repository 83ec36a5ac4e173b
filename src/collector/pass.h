/* One round of the collector: looks at the threads, and writes what they have sent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    VP_SURVEY_ACTIVE, /* leaves out the threads that have long been idle */
    VP_SURVEY_ALL,    /* also writes the waits that are still going on */
    VP_SURVEY_LAST,   /* also settles the time that no sample will come for */
} vp_survey_kind;

typedef struct {
    bool stirred;       /* some thread has both run and waited */
    bool newcomer;      /* some thread is new, and has had a sample */
    bool deserted;      /* the program has no thread left */
    uint64_t exempt_ns; /* CPU time that looking less often would not save */
    size_t drained;     /* bytes of messages */
} vp_survey_result;

vp_survey_result vp_survey(vp_survey_kind kind);
