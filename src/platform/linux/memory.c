/* Runs in the signal handler. */
#include "platform/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "platform/linux/kernel.h"

_Atomic uint64_t vp_helper_tid;

bool vp_memory_probe(uintptr_t address) {
    /* The kernel reads the new signal mask before it rejects the request, so this call does
     * nothing but tell EFAULT from EINVAL. No sandbox forbids it. */
    enum { NO_SUCH_REQUEST = -1, KERNEL_MASK_SIZE = 8 };
    address &= ~(uintptr_t)(KERNEL_MASK_SIZE - 1);
    return address &&
           syscall(SYS_rt_sigprocmask, NO_SUCH_REQUEST, address, NULL, KERNEL_MASK_SIZE) < 0 &&
           errno == EINVAL;
}

/* Slower, and needs a descriptor, which only the helper's thread may take. */
static bool copy_from_file(void *into, uintptr_t address, size_t size) {
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
    bool copied = fd >= 0 && syscall(SYS_pread64, fd, into, size, address) == (long)size;
    syscall(SYS_close, fd);
    return copied;
}

bool vp_memory_copy(void *into, uintptr_t address, size_t size) {
    struct iovec local = {into, size}, remote = {(void *)address, size};
    /* Our own thread's id: the process's id stops working once its first thread has exited. */
    long tid = syscall(SYS_gettid);
    long copied = syscall(SYS_process_vm_readv, tid, &local, 1L, &remote, 1L, 0L);
    if (copied < 0 && errno != EFAULT && (uint64_t)tid == atomic_load(&vp_helper_tid))
        return copy_from_file(into, address, size);
    return copied == (long)size;
}
