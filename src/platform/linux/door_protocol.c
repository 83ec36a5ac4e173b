#include "platform/linux/door_protocol.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

int vp_door_socket(const char *name, bool listens) {
    enum { BACKLOG = 16 };
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, VP_DOOR_NAME_SIZE);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !(listens ? bind(fd, (struct sockaddr *)&address, size) || listen(fd, BACKLOG)
                            : connect(fd, (struct sockaddr *)&address, size)))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

bool vp_door_peer(int line, struct ucred *peer) {
    return !getsockopt(line, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer});
}

bool vp_door_await(int line, int milliseconds) {
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}
