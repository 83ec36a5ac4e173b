/* For the platforms on which every process has a collector of its own, on a thread. */
#include "collector/service.h"

#include "collector/relay.h"
#include "recorder/attach_listener.h"

bool vp_service_start(vp_service *self, vp_service_kind kind, vp_settings *settings, int output,
                      vp_error *error) {
    (void)self, (void)settings, (void)output;
    return kind == VP_SERVE_RUN || vp_fail(error, VP_ATTACH_IS_UNSUPPORTED);
}

void vp_service_hear(vp_service *self) {
    (void)self;
}

void vp_service_rotate(vp_service *self, int output) {
    (void)self, (void)output;
}

bool vp_service_attach(vp_service *self, uint32_t pid, bool with_children, vp_error *error) {
    (void)self, (void)pid, (void)with_children;
    return vp_fail(error, VP_ATTACH_IS_UNSUPPORTED);
}

bool vp_service_has_processes(vp_service *self) {
    (void)self;
    return false;
}

bool vp_service_finish(vp_service *self, uint64_t patience_ns) {
    (void)self, (void)patience_ns;
    return false;
}

bool vp_serve_program(const char *argument) {
    (void)argument;
    return false;
}

bool vp_relay_open(const vp_collector_address *address, vp_recording_file *file, vp_error *error) {
    (void)address, (void)file;
    return vp_fail(error, "this build of vmprof cannot join a run that another build has started");
}

void vp_relay_restore(vp_recording_file *file) {
    (void)file;
}

bool vp_relay_was_rotated(const vp_recording_file *file) {
    (void)file;
    return false;
}

void vp_relay_finish(vp_recording_file *file) {
    (void)file;
}
