#include "platform/linux/line.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} attachment;

int vp_line_open(const char *name, bool listens) {
    enum { BACKLOG = 1024 };
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, VP_LINE_NAME_SIZE);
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

bool vp_line_peer(int line, struct ucred *peer) {
    return !getsockopt(line, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer});
}

bool vp_line_await(int line, int milliseconds) {
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

bool vp_line_hand_over(int line, const void *bytes, size_t size, int fd) {
    attachment attached = {
        {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&attached.header), &fd, sizeof fd);
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &attached,
                             .msg_controllen = sizeof attached};
    return sendmsg(line, &message, MSG_NOSIGNAL) > 0;
}

int vp_line_take_over(int line, void *bytes, size_t size, int milliseconds) {
    attachment attached;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &attached,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    int fd = -1;
    if (vp_line_await(line, milliseconds) && recvmsg(line, &message, MSG_CMSG_CLOEXEC) > 0 &&
        message.msg_controllen >= CMSG_LEN(sizeof fd) && attached.header.cmsg_type == SCM_RIGHTS)
        memcpy(&fd, CMSG_DATA(&attached.header), sizeof fd);
    return fd;
}
