/* Runs in the signal handler. */
#include "platform/memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

bool vp_memory_probe(uintptr_t address) {
    /* The kernel reads the new signal mask before it rejects the request, so this call does
     * nothing but tell EFAULT from EINVAL. No sandbox forbids it. */
    enum { NO_SUCH_REQUEST = -1, KERNEL_MASK_SIZE = 8 };
    address &= ~(uintptr_t)(KERNEL_MASK_SIZE - 1);
    return address &&
           syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address, NULL, KERNEL_MASK_SIZE) < 0 &&
           errno == EINVAL;
}

bool vp_memory_copy(void *into, uintptr_t address, size_t size) {
    struct iovec local = {into, size}, remote = {(void *)address, size};
    /* Our own thread's id: the process's id stops working once its first thread has exited. */
    return syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1L, &remote, 1L, 0L) ==
           (long)size;
}
