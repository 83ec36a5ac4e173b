#include "collector/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "platform/linux/socket.h"
#include "platform/system.h"
#include "recorder/linux/run_protocol.h"
#include "recorder/session.h"

static bool send_all(int socket, const void *bytes, size_t size) {
    for (const char *next = bytes; size;) {
        ssize_t sent = send(socket, next, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        next += VP_MAX(sent, 0);
        size -= (size_t)VP_MAX(sent, 0);
    }
    return true;
}

static bool write_through(vp_output *output, const void *bytes, size_t size, vp_error *error) {
    vp_recording_file *file = (vp_recording_file *)output;
    if (!size) /* which would be a question */
        return true;
    vp_relay_restore(file);
    uint32_t announced = (uint32_t)size;
    errno = EBADF;
    return (vp_recording_file_is_open(file) && send_all(file->fd, &announced, sizeof announced) &&
            send_all(file->fd, bytes, size)) ||
           vp_fail_system(error, "cannot reach the run's collector");
}

static bool connect_relay(const vp_collector_address *address, vp_greeting_kind kind,
                          vp_recording_file *file, vp_error *error) {
    bool trusted;
    int socket = vp_connect_to_collector(address, &trusted);
    if (socket < 0)
        return vp_fail_system(error, "cannot reach the run's collector");
    /* Writes wait for the collector, but one that is stopped must not hold up the program's end. */
    struct timeval patience = {10 * VP_PATIENCE_NS / VP_SECOND};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    fcntl(socket, F_SETFL, 0);
    bool opened = (vp_greet_collector(socket, address, kind, (vp_shared_capacity){0}, -1, -1) ||
                   vp_fail_system(error, "cannot reach the run's collector")) &&
                  vp_recording_file_open(file, VP_OPEN_DESCRIPTOR, "", socket, error);
    close(socket);
    file->output.write = write_through;
    return opened;
}

bool vp_relay_open(const vp_collector_address *address, vp_recording_file *file, vp_error *error) {
    return connect_relay(address, VP_GREETING_RELAY, file, error);
}

void vp_relay_restore(vp_recording_file *file) {
    vp_error ignored;
    if (!vp_recording_file_is_open(file))
        connect_relay(&vp_session.settings.collector, VP_GREETING_RELAY_AGAIN, file, &ignored);
}

bool vp_relay_was_rotated(const vp_recording_file *file) {
    char byte;
    return vp_recording_file_is_open(file) && recv(file->fd, &byte, 1, MSG_DONTWAIT) == 1 &&
           byte == VP_RELAY_ROTATED;
}

/* Shutting the socket down would also end the copy that a forked child holds. */
void vp_relay_finish(vp_recording_file *file) {
    char byte;
    if (!vp_recording_file_is_open(file) || !send_all(file->fd, &(uint32_t){0}, sizeof(uint32_t)))
        return;
    while (vp_socket_await(file->fd, VP_PATIENCE_NS / VP_MILLISECOND) &&
           recv(file->fd, &byte, 1, 0) == 1 && byte != VP_RELAY_WRITTEN) {
    }
}
