#include "recorder/linux/outside.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform/linux/kernel.h"
#include "platform/linux/socket.h"
#include "recorder/linux/announce.h"
#include "recorder/linux/call_timer.h"
#include "recorder/linux/run_protocol.h"
#include "recorder/recorder.h"

static char arguments_of_program[sizeof((vp_shared_header *)0)->arguments];
static char executable[sizeof((vp_shared_header *)0)->executable];
/* From when the shared memory is mapped until the collector has it. */
static int memory_file = -1;

void vp_note_arguments(int count, char **arguments) {
    size_t size = 0;
    for (int i = 0; i < count && arguments[i]; i++) {
        size_t length = strlen(arguments[i]) + 1;
        if (length >= sizeof arguments_of_program - size)
            break;
        memcpy(arguments_of_program + size, arguments[i], length);
        size += length;
    }
}

/* Once the collector has died, anyone could listen under its name. */
int vp_connect_to_collector(const vp_collector_address *address, bool *trusted) {
    enum { USUAL_OVERFLOW_USER = 65534 };
    vp_socket_name name = vp_socket_name_of(address);
    int socket = vp_socket_open(name.path + 1, SOCK_STREAM, false);
    if (socket < 0 && errno == ECONNREFUSED)
        socket = vp_socket_open(name.path, SOCK_STREAM, false);
    struct ucred peer;
    if (socket < 0 || !vp_socket_peer(socket, &peer))
        return socket < 0 ? -1 : (close(socket), -1);
    if (peer.uid == address->user && peer.uid != USUAL_OVERFLOW_USER) {
        *trusted = true;
        return socket;
    }
    /* In a namespace, the collector has other numbers or none. */
    bool is_ambiguous = vp_user_is_ambiguous(peer.uid);
    *trusted = !is_ambiguous;
    if (is_ambiguous || peer.uid == address->user || peer.uid == geteuid() || !peer.uid)
        return socket;
    close(socket);
    errno = EACCES;
    return -1;
}

bool vp_greet_collector(int socket, const vp_collector_address *address, vp_greeting_kind kind,
                        vp_shared_capacity capacity, int first, int second) {
    vp_greeting greeting = {
        VP_SHARED_VERSION, kind, {address->token[0], address->token[1]}, capacity};
    return vp_socket_send(socket, &greeting, sizeof greeting, (int[]){first, second});
}

/* Growing a file past the limit would bring the program SIGXFSZ. */
static bool resize(const vp_collector_address *collector, vp_shared_capacity capacity) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur >= vp_shared_size(capacity))
        return !ftruncate(memory_file, (off_t)vp_shared_size(capacity));
    bool trusted;
    int socket = vp_connect_to_collector(collector, &trusted);
    if (socket < 0)
        return false;
    if (vp_greet_collector(socket, collector, VP_GREETING_RESIZE, capacity, memory_file, -1))
        vp_socket_await(socket, VP_PATIENCE_NS / VP_MILLISECOND);
    close(socket);
    errno = EFBIG;
    return lseek(memory_file, 0, SEEK_END) == (off_t)vp_shared_size(capacity);
}

/* The seal assures the collector that the memory cannot vanish under it. */
static void *map(const vp_settings *settings, vp_shared_capacity capacity, vp_error *error) {
    memory_file =
        (int)syscall(SYS_memfd_create, "vmprof", VP_MEMFD_CLOEXEC | VP_MEMFD_ALLOW_SEALING);
    void *memory = memory_file >= 0 && resize(&settings->collector, capacity) &&
                           !fcntl(memory_file, VP_FCNTL_ADD_SEALS, VP_SEAL_SHRINK)
                       ? mmap(NULL, vp_shared_size(capacity), PROT_READ | PROT_WRITE, MAP_SHARED,
                              memory_file, 0)
                       : MAP_FAILED;
    if (memory != MAP_FAILED)
        return memory;
    vp_fail_system(error, "cannot share memory with the collector");
    if (memory_file >= 0)
        close(memory_file);
    return NULL;
}

/* A process can always open its own memory, and the descriptor still reads after it has made itself
 * undumpable. Under Yama, the collector also needs its leave to see where a thread sleeps. */
static bool join(const vp_collector_address *collector) {
    bool trusted;
    int socket = vp_connect_to_collector(collector, &trusted);
    if (socket < 0)
        return false;
    int mem = trusted ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1;
    struct ucred peer;
    if (trusted && vp_socket_peer(socket, &peer) && peer.pid)
        prctl(PR_SET_PTRACER, (unsigned long)collector->pid);
    bool sent = vp_greet_collector(socket, collector, VP_GREETING_JOIN,
                                   vp_recorder->shared.capacity, memory_file, mem);
    int cause = errno;
    if (mem >= 0)
        close(mem);
    close(socket);
    errno = cause;
    return sent;
}

bool vp_outside_resume(vp_error *error) {
    vp_recorder->announce_module = vp_announce_module;
    vp_forget_announced_modules();
    if (!(vp_recorder->flags & (VMPROF_NO_WAITS | VMPROF_REAL_TIME)))
        vp_time_calls(vp_period_ns(&vp_session.settings));
    return vp_begin_sampling(vp_thread_id(), vp_thread_handle(), error);
}

static bool start(vp_settings *settings, vp_error *error) {
    vp_shared_header *header = vp_recorder->shared.header;
    if (!executable[0] && readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        executable[0] = 0;
    memcpy(header->arguments, arguments_of_program, sizeof header->arguments);
    memcpy(header->executable, executable, strlen(executable));
    bool sampling = vp_outside_resume(error);
    bool joined = sampling && (join(&settings->collector) ||
                               vp_fail_system(error, "cannot reach the collector"));
    if (sampling && !joined)
        vp_end_sampling();
    close(memory_file);
    return joined;
}

/* The collector takes any connection as a reason to look. */
static bool wake(void) {
    bool trusted;
    if (atomic_load(&vp_session.cannot_join))
        return false;
    /* These calls are cancellation points, and the malloc() or sigaction() that we are in is none.
     */
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int socket = vp_connect_to_collector(&vp_session.settings.collector, &trusted);
    bool is_reached = socket >= 0 || errno == EAGAIN;
    if (socket >= 0)
        close(socket);
    pthread_setcancelstate(cancel_state, NULL);
    return is_reached;
}

static bool close_recording(bool waits, vp_error *error) {
    /* A large profile can take the collector a while to finish. */
    const uint64_t patience_ns = 10 * VP_PATIENCE_NS;
    vp_shared_header *header = vp_recorder->shared.header;
    atomic_store(&header->closed, VP_CLOSED);
    if (!waits)
        return true;
    errno = EIO;
    if (!vp_ask_collector(patience_ns))
        return vp_fail_system(error, "the collector has gone, so the profile lacks its end");
    header->failure.message[sizeof header->failure.message - 1] = 0;
    *error = header->failure;
    return !error->message[0];
}

static bool stop(bool waits, vp_error *error) {
    vp_end_sampling();
    bool written = close_recording(waits, error);
    if (!written && vp_session.settings.flags & VP_OWNS_COLLECTOR)
        vp_tell_user(error->message);
    return written;
}

/* Under a launcher, nothing has to wait: the ring outlives the process. */
static void flush(vp_ending ending) {
    vp_error error;
    if (vp_session.settings.flags & VP_OWNS_COLLECTOR && ending != VP_ENDING_NONE &&
        ending != VP_ENDING_EXEC && !close_recording(true, &error))
        vp_tell_user(error.message);
}

const vp_collection vp_outside_collection = {map, start, stop, wake, flush};
