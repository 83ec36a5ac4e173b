/* Lets the processes of a run join it. Anyone on the machine can connect, so nothing is believed
 * without the run's token, and nothing that a peer does can make us wait. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "collector/linux/server.h"
#include "platform/linux/kernel.h"
#include "platform/linux/socket.h"
#include "platform/system.h"
#include "recorder/linux/run_protocol.h"

/* A process greets as soon as it has connected, but on a busy machine may lose its CPU between. */
#define LONGEST_SILENCE_NS (30 * VP_SECOND)
enum { MOST_SILENT = 256, LARGEST_RELAYED_WRITE = 1 << 28 };

static bool is_sound(const vp_server *self, const vp_greeting *greeting) {
    const uint64_t *token = self->settings.collector.token;
    vp_shared_capacity capacity = greeting->capacity;
    return !((greeting->token[0] ^ token[0]) | (greeting->token[1] ^ token[1])) &&
           greeting->version == VP_SHARED_VERSION && capacity.threads <= VP_MAX_THREADS &&
           capacity.ring_half <= VP_LARGEST_RING_HALF && !(capacity.ring_half % sizeof(vp_message));
}

/* A classic file holds one process, so after an exec it starts again. */
static void note_arrival(vp_server *self) {
    if (self->settings.flags & (self->has_had_process ? VMPROF_CLASSIC : VP_EMPTIES_OUTPUT)) {
        vp_server_close_collector(self);
        vp_error error;
        if (ftruncate(self->file->fd, 0) &&
            !vp_fail_system(&error, "cannot empty %s", self->file->path))
            vp_server_tell_of_failure(self, &error);
    }
    self->has_had_process = true;
    self->context.arrivals.forks -= self->context.arrivals.forks != 0;
}

/* Reading any other kind of file could block. */
static bool is_in_proc(int fd) {
    struct statfs system;
    return !fstatfs(fd, &system) && system.f_type == VP_PROC_SUPER_MAGIC;
}

static void join(vp_server *self, int socket, vp_shared_capacity capacity,
                 int fds[VP_MOST_PASSED]) {
    struct ucred peer;
    size_t size = vp_shared_size(capacity);
    int seals = fcntl(fds[0], VP_FCNTL_GET_SEALS);
    if (seals < 0 || !(seals & VP_SEAL_SHRINK) || lseek(fds[0], 0, SEEK_END) < (off_t)size ||
        !capacity.ring_half || !vp_socket_peer(socket, &peer))
        return;
    note_arrival(self);
    vp_collector *collector = vp_server_collector(self);
    void *memory =
        collector ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fds[0], 0) : MAP_FAILED;
    if (memory == MAP_FAILED)
        return;
    vp_remote remote;
    vp_remote_open(&remote, (uint32_t)peer.pid, is_in_proc(fds[1]) ? fds[1] : -1);
    fds[1] = remote.mem == fds[1] ? -1 : fds[1];
    vp_target *target =
        vp_recorded_target_new(&self->context, remote, vp_shared_at(memory, capacity));
    if (target)
        vp_collector_add(collector, target);
}

/* The user's limit is meant for files on a disk, such as our output. */
static void resize(int memory_file, vp_shared_capacity capacity) {
    struct rlimit limit;
    if (fcntl(memory_file, VP_FCNTL_GET_SEALS) < 0 || getrlimit(RLIMIT_FSIZE, &limit))
        return;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    /* The process sees for itself whether this has worked. */
    int ignored = ftruncate(memory_file, (off_t)vp_shared_size(capacity));
    (void)ignored;
    setrlimit(RLIMIT_FSIZE, &limit);
}

/* Each of these two returns whether the connection is to be kept. */
static bool read_greeting(vp_server *self, vp_connection *connection) {
    vp_greeting greeting;
    vp_error ignored;
    int fds[VP_MOST_PASSED];
    ssize_t size = vp_socket_receive(connection->socket, &greeting, sizeof greeting, fds);
    if (size < 0 && errno == EAGAIN)
        return vp_monotonic_ns() < connection->since_ns + LONGEST_SILENCE_NS;
    if (size == sizeof greeting && is_sound(self, &greeting)) {
        if (greeting.kind == VP_GREETING_JOIN) {
            join(self, connection->socket, greeting.capacity, fds);
        } else if (greeting.kind == VP_GREETING_RESIZE) {
            resize(fds[0], greeting.capacity);
        } else if (greeting.kind == VP_GREETING_RELAY || greeting.kind == VP_GREETING_RELAY_AGAIN) {
            if (greeting.kind == VP_GREETING_RELAY)
                note_arrival(self);
            connection->is_relay = vp_recording_file_open(&connection->file, VP_OPEN_DESCRIPTOR, "",
                                                          self->file->fd, &ignored);
        }
    } else if (!size && self->context.collector) {
        vp_collector_answer(self->context.collector);
    }
    for (size_t i = 0; i < VP_MOST_PASSED; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return connection->is_relay;
}

/* A daemon closes every descriptor, and its collector then connects again at its next pass. The run
 * must not end meanwhile. */
static bool may_return(const vp_connection *connection) {
    const uint64_t patience_ns = VP_SECOND;
    return connection->pid && vp_monotonic_ns() < connection->since_ns + patience_ns &&
           vp_pid_is_alive(connection->pid);
}

static void note_hang_up(vp_connection *connection) {
    struct ucred peer;
    connection->pid = vp_socket_peer(connection->socket, &peer) ? (uint32_t)peer.pid : 0;
    connection->since_ns = vp_monotonic_ns();
    vp_recording_file_close(&connection->file);
    close(connection->socket);
    connection->socket = -1;
}

static bool relay(vp_server *self, vp_connection *connection) {
    vp_buffer *pending = &connection->pending;
    vp_output *output = &connection->file.output;
    char piece[1 << 16];
    if (connection->socket < 0)
        return may_return(connection);
    ssize_t count = recv(connection->socket, piece, sizeof piece, 0);
    if (!count || (count < 0 && errno != EAGAIN))
        note_hang_up(connection);
    if (count <= 0)
        return true;
    vp_buffer_add(pending, piece, (size_t)count);
    for (uint32_t size; !pending->failed && pending->size >= sizeof size;) {
        vp_error error;
        memcpy(&size, pending->bytes, sizeof size);
        if (pending->size - sizeof size < size)
            return size <= LARGEST_RELAYED_WRITE;
        if (!size)
            send(connection->socket, &(char){VP_RELAY_WRITTEN}, 1, MSG_NOSIGNAL);
        else if (!output->write(output, pending->bytes + sizeof size, size, &error))
            vp_server_tell_of_failure(self, &error);
        pending->size -= sizeof size + size;
        memmove(pending->bytes, pending->bytes + sizeof size + size, pending->size);
    }
    return !pending->failed;
}

static void hang_up(vp_connection *connection) {
    if (connection->is_relay)
        vp_recording_file_close(&connection->file);
    vp_buffer_free(&connection->pending);
    if (connection->socket >= 0)
        close(connection->socket);
    free(connection);
}

static void serve_connections(vp_server *self) {
    size_t kept = 0, silent = 0;
    for (size_t i = 0; i < self->connections.count; i++)
        silent += !self->connections.items[i]->is_relay;
    for (size_t i = 0; i < self->connections.count; i++) {
        vp_connection *connection = self->connections.items[i];
        bool is_crowded_out = !connection->is_relay && silent-- > MOST_SILENT;
        if (connection->is_relay
                ? relay(self, connection)
                : read_greeting(self, connection) && (!is_crowded_out || connection->is_relay))
            self->connections.items[kept++] = connection;
        else
            hang_up(connection);
    }
    self->connections.count = kept;
}

bool vp_server_welcome(vp_server *self) {
    size_t accepted = 0;
    for (size_t i = 0; i < VP_COUNT(self->listeners); i++) {
        for (int socket; self->listeners[i] >= 0 && accepted < MOST_SILENT * (i + 1) &&
                         (socket = accept4(self->listeners[i], NULL, NULL, SOCK_NONBLOCK)) >= 0;
             accepted++) {
            vp_connection *connection = calloc(1, sizeof *connection);
            if (!connection || !vp_array_push(&self->connections, connection)) {
                free(connection);
                close(socket);
                continue;
            }
            connection->socket = socket;
            connection->since_ns = vp_monotonic_ns();
        }
    }
    serve_connections(self);
    return accepted;
}

bool vp_server_has_relays(const vp_server *self) {
    for (size_t i = 0; i < self->connections.count; i++) {
        const vp_connection *connection = self->connections.items[i];
        if (connection->is_relay && (connection->socket >= 0 || may_return(connection)))
            return true;
    }
    return false;
}

void vp_server_rotate_relays(vp_server *self) {
    for (size_t i = 0; i < self->connections.count; i++)
        if (self->connections.items[i]->is_relay)
            send(self->connections.items[i]->socket, &(char){VP_RELAY_ROTATED}, 1, MSG_NOSIGNAL);
}
