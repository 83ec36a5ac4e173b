/* The Unix sockets by which our processes reach one another. Nothing here allocates. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

enum { VP_MOST_PASSED = 2 }; /* descriptors in one message */

/* A socket of `type` that listens under the name, or else is connected to it; or -1. It never
 * blocks. A name that begins with a slash is a path, and any other is abstract. */
int vp_socket_open(const char *name, int type, bool listens);
/* Who is at the other end. */
bool vp_socket_peer(int socket, struct ucred *peer);
/* In a user namespace, the kernel gives one number to all the users that have none there. */
bool vp_user_is_ambiguous(uid_t user);
/* Whether something can be read, or the other end has gone, in that time. */
bool vp_socket_await(int socket, int milliseconds);

/* Sends a message with those of the descriptors that are not -1, which must come last. */
bool vp_socket_send(int socket, const void *bytes, size_t size, const int fds[VP_MOST_PASSED]);
/* As recv(). The descriptors that did not come are -1. */
ssize_t vp_socket_receive(int socket, void *bytes, size_t size, int fds[VP_MOST_PASSED]);
