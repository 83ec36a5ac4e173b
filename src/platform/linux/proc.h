/* The small files of /proc that the collector reads again and again. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads one as a C string, which is empty on failure. */
size_t vp_read_proc(const char *path, char *text, size_t capacity);
/* The same, for a file of one of this process's threads. */
size_t vp_proc_read_thread(uint64_t tid, const char *name, char *text, size_t capacity);
/* Such as 'R' for one that runs or is ready to; 0 if unknown. */
char vp_proc_thread_state(uint64_t tid);
/* 0 if unknown. */
size_t vp_proc_count_threads(void);
void vp_proc_list_threads(void (*found)(uint64_t tid, void *context), void *context);
/* For a new descriptor table, in which none is open. */
void vp_proc_forget(void);
