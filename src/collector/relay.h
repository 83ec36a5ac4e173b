/* The output of a collector on a thread, in a run that has one in a process of its own: that one
 * appends to the file what this one writes. */
#pragma once

#include "recorder/settings.h"

bool vp_relay_open(const vp_collector_address *address, vp_recording_file *file, vp_error *error);
/* Connects again if the program has closed our descriptor. The run waits only briefly for that. */
void vp_relay_restore(vp_recording_file *file);
/* Whether the run has gone on to another file, which takes a new relay. */
bool vp_relay_was_rotated(const vp_recording_file *file);
/* Before the file is closed: waits until all is written. */
void vp_relay_finish(vp_recording_file *file);
