/* A thread that is to be cancelled allocates enough to fill the ring. malloc() is no cancellation
 * point, so it has to get to the end. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCKS = 6000, DEPTH = 500 };
static int allocated;

static void descend(int depth) {
    if (depth) {
        descend(depth - 1);
        return;
    }
    for (; allocated < BLOCKS; allocated++)
        free(malloc(8 << 20));
}

static void *work(void *unused) {
    pthread_cancel(pthread_self());
    descend(DEPTH);
    pthread_testcancel();
    return unused;
}

int main(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, &result);
    printf("%s after %d\n", result == PTHREAD_CANCELED ? "cancelled" : "returned", allocated);
    return 0;
}
