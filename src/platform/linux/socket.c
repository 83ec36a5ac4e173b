#include "platform/linux/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "platform/linux/proc.h"

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(VP_MOST_PASSED * sizeof(int))];
} attachment;

int vp_socket_open(const char *name, int type, bool listens) {
    enum { BACKLOG = 4096 }; /* the most that the kernel allows by default */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + (*name != '/'), name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || !(listens ? bind(fd, (struct sockaddr *)&address, size) || listen(fd, BACKLOG)
                            : connect(fd, (struct sockaddr *)&address, size)))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

bool vp_socket_peer(int socket, struct ucred *peer) {
    return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer});
}

bool vp_user_is_ambiguous(uid_t user) {
    enum { USUAL_OVERFLOW_UID = 65534 };
    char text[64], *count = text;
    bool is_known = vp_proc_read(AT_FDCWD, "/proc/sys/kernel/overflowuid", text, sizeof text);
    if (user != (is_known ? strtoul(text, NULL, 10) : USUAL_OVERFLOW_UID))
        return false;
    /* Outside such a namespace, the one line "INSIDE OUTSIDE COUNT" covers every user. */
    vp_proc_read(AT_FDCWD, "/proc/self/uid_map", text, sizeof text);
    for (int skipped = 0; skipped < 2; skipped++)
        strtoul(count, &count, 10);
    return strtoul(count, NULL, 10) != UINT32_MAX;
}

bool vp_socket_await(int socket, int milliseconds) {
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

bool vp_socket_send(int socket, const void *bytes, size_t size, const int fds[VP_MOST_PASSED]) {
    size_t count = 0;
    while (count < VP_MOST_PASSED && fds[count] >= 0)
        count++;
    attachment attached = {.room = {0}};
    attached.header.cmsg_len = CMSG_LEN(count * sizeof *fds);
    attached.header.cmsg_level = SOL_SOCKET;
    attached.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&attached.header), fds, count * sizeof *fds);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = count ? &attached : NULL,
                             .msg_controllen = count ? CMSG_SPACE(count * sizeof *fds) : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)size;
}

ssize_t vp_socket_receive(int socket, void *bytes, size_t size, int fds[VP_MOST_PASSED]) {
    attachment attached;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &attached,
                             .msg_controllen = CMSG_LEN(VP_MOST_PASSED * sizeof *fds)};
    memset(fds, -1, VP_MOST_PASSED * sizeof *fds);
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (received >= 0 && message.msg_controllen >= CMSG_LEN(sizeof *fds) &&
        attached.header.cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(&attached.header), attached.header.cmsg_len - CMSG_LEN(0));
    return received;
}
