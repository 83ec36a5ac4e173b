/* Runs in the signal handler. */
#include "platform/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/compiler.h"

/* The kernel reads the new value before it rejects the timer, so this call does nothing but tell
 * EFAULT from EINVAL. */
bool vp_memory_probe(uintptr_t address) {
    const int no_such_timer = 99;
    const struct itimerval *page = (const void *)(address - address % VP_PAGE);
    return page && setitimer(no_such_timer, page, NULL) < 0 && errno == EINVAL;
}

/* Through a pipe, made anew each time, since the program may close any descriptor that is kept. */
bool vp_memory_copy(void *into, uintptr_t address, size_t size) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        return false;
    size_t done = 0;
    for (ssize_t part; done < size; done += (size_t)part) {
        part = write(ends[1], (const void *)(address + done), VP_MIN(size - done, (size_t)VP_PAGE));
        if (part <= 0 || read(ends[0], (char *)into + done, (size_t)part) != part)
            break;
    }
    close(ends[0]);
    close(ends[1]);
    return done == size;
}
