/* Unix sockets without a file, by which our processes reach one another. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>

enum { VP_LINE_NAME_SIZE = 16 };

/* A socket that listens under the name, or else is connected to it; or -1. It never blocks. */
int vp_line_open(const char *name, bool listens);
/* Who is at the other end. */
bool vp_line_peer(int line, struct ucred *peer);
/* Whether something can be read, or the other end has gone, in that time. */
bool vp_line_await(int line, int milliseconds);

/* Sends a message with a descriptor. */
bool vp_line_hand_over(int line, const void *bytes, size_t size, int fd);
/* Waits that long for such a message. Gives its descriptor, or -1. */
int vp_line_take_over(int line, void *bytes, size_t size, int milliseconds);
