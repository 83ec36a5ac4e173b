/* Spins on the clock between calls that each move many buffers' worth, and counts short ones. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static char sent[1 << 21], received[sizeof sent];
static int ends[2];

static void *echo(void *unused) {
    static char buffer[sizeof sent];
    while (recv(ends[1], buffer, sizeof buffer, MSG_WAITALL) > 0)
        send(ends[1], buffer, sizeof buffer, 0);
    return unused;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    int gathers = count > 1 && !strcmp(arguments[1], "writev");
    pthread_t thread;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_create(&thread, NULL, echo, NULL);
    for (double end = seconds() + 0.7; seconds() < end;) {
        if ((gathers ? writev(ends[0], &(struct iovec){sent, sizeof sent}, 1)
                     : write(ends[0], sent, sizeof sent)) != sizeof sent)
            return puts("short write"), 1;
        for (size_t left = sizeof received; left;) {
            size_t part = (size_t)recv(ends[0], received, left, gathers ? 0 : MSG_WAITALL);
            if (!gathers && part != left)
                return puts("short read"), 1;
            left -= part;
        }
        for (double next = seconds() + 0.002; seconds() < next;) {
        }
    }
    puts("whole");
}
