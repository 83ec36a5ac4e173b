/* Figures and names as the report says them. Each text lives as long as the summary. */
#pragma once

#include "report/summary.h"

const char *vp_say(vp_summary *summary, const char *format, ...) VP_PRINTF(2, 3);
/* "1.25 s", "340 ms" */
const char *vp_say_time(vp_summary *summary, uint64_t ns);
/* Likewise, down to the digit that the margin makes uncertain. */
const char *vp_say_rough_time(vp_summary *summary, uint64_t ns, uint64_t margin_ns);
/* "42%", "<1%" */
const char *vp_say_share(vp_summary *summary, double share);
/* "1.5 GiB", "12 MiB" */
const char *vp_say_bytes(vp_summary *summary, uint64_t bytes);
/* Likewise, down to the digit that the margin makes uncertain. */
const char *vp_say_rough_bytes(vp_summary *summary, uint64_t bytes, uint64_t margin);
/* A rough time or size, whichever the view adds up; and "time" or "size". */
const char *vp_say_weight(vp_summary *summary, uint64_t weight, uint64_t margin);
const char *vp_weight_name(const vp_summary *summary);
/* "1 thread", "12,000 samples" */
const char *vp_say_count(vp_summary *summary, uint64_t count, const char *noun);
/* At most `width` columns of a text that may be long. */
const char *vp_say_briefly(vp_summary *summary, const char *text, size_t width);

/* "app.py:12" for a VM's code, "libz.so.1" for native code, else "". */
const char *vp_say_location(vp_summary *summary, vp_id function, uint32_t line);
/* "work (app.py:12)", with the function's first line. */
const char *vp_say_function(vp_summary *summary, vp_id function);
/* Likewise, with the line that was executing. */
const char *vp_say_frame(vp_summary *summary, vp_id frame);
/* "json.decoder" for the marker of that import */
const char *vp_say_import(vp_summary *summary, vp_id frame);
/* " of process 412 (python app.py)", or "" if there is only one */
const char *vp_say_process_of(vp_summary *summary, vp_id thread);
/* "the main thread", 'thread "worker"' or "thread 412"; with its process if there are more */
const char *vp_say_thread(vp_summary *summary, vp_id thread);
/* "exited with 1", "killed by signal 9 (SIGKILL)" */
const char *vp_say_ending(vp_summary *summary, const vp_status *status);
