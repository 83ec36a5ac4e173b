/* C++ names, through the C++ runtime's own demangler. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "profile/records.h"
#include "symbols/names.h"

typedef char *cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

/* Each back reference can double a name, and the runtime sets no limit. So a symbol with many goes
 * to a child process, which is given a little CPU time for each. */
enum { HARMLESS_REFERENCES = 10, MICROSECONDS_A_NAME = 50000 };
/* Each name that runs out of time costs a child, so a file full of them is soon given up. */
enum { MOST_CHILDREN = 8 };

struct vp_demangler {
    bool searched;
    cxa_demangle *runtime;
    pid_t child;
    int socket, children;
};

static cxa_demangle *find_runtime(int flags) {
    static const char *const libraries[] = {"libstdc++.so.6", "libc++abi.so.1", "libcxxrt.so.1"};
    void *function = dlsym(RTLD_DEFAULT, "__cxa_demangle");
    for (size_t i = 0; !function && i < VP_COUNT(libraries); i++) {
        void *library = dlopen(libraries[i], RTLD_LAZY | flags); /* stays open */
        function = library ? dlsym(library, "__cxa_demangle") : NULL;
    }
    dlerror();
    return (cxa_demangle *)function;
}

static bool is_harmless(const char *symbol) {
    size_t references = 0;
    for (; (symbol = strpbrk(symbol, "ST")); symbol++)
        references += symbol[1 + strspn(symbol + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
    return references <= HARMLESS_REFERENCES;
}

static bool call_runtime(cxa_demangle *runtime, const char *symbol, vp_buffer *name) {
    int status;
    char *signature = runtime ? runtime(symbol, NULL, NULL, &status) : NULL;
    if (!signature)
        return false;
    vp_name_add_bare(signature, name);
    free(signature);
    return true;
}

static _Noreturn void serve(cxa_demangle *runtime, int socket) {
    char symbol[VP_MAX_NAME];
    vp_buffer name = {0};
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGVTALRM);
    signal(SIGVTALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &others, NULL);
    while (recv(socket, symbol, sizeof symbol, 0) > 0) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = MICROSECONDS_A_NAME},
                  NULL);
        name.size = 0;
        call_runtime(runtime, symbol, &name);
        const char *text = vp_buffer_text(&name);
        send(socket, text, strlen(text) + 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool start_child(vp_demangler *self) {
    int ends[2];
    if (self->children == MOST_CHILDREN || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
        return false;
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    self->children++;
    pid_t child = fork();
    close(ends[child != 0]);
    if (child == 0)
        serve(self->runtime, ends[1]);
    if (child < 0) {
        close(ends[0]);
        return false;
    }
    self->child = child;
    self->socket = ends[0];
    return true;
}

static void end_child(vp_demangler *self) {
    shutdown(self->socket, SHUT_RDWR);
    close(self->socket);
    while (waitpid(self->child, NULL, 0) < 0 && errno == EINTR)
        continue;
    self->child = 0;
}

static bool ask_child(vp_demangler *self, const char *symbol, vp_buffer *name) {
    if (!self->runtime || (!self->child && !start_child(self)))
        return false;
    char answer[VP_MAX_NAME];
    ssize_t size = send(self->socket, symbol, strlen(symbol) + 1, MSG_NOSIGNAL);
    if (size > 0)
        while ((size = recv(self->socket, answer, sizeof answer, 0)) < 0 && errno == EINTR)
            continue;
    if (size <= 0)
        end_child(self);
    else
        vp_buffer_add(name, answer, (size_t)size - 1);
    return size > 1;
}

static bool demangle_cpp(vp_demangler *self, const char *symbol, vp_buffer *name) {
    static _Atomic(cxa_demangle *) loaded;
    if (!vp_starts_with(symbol, "_Z"))
        return false;
    if (!self) {
        if (!loaded)
            loaded = find_runtime(RTLD_NOLOAD);
        return is_harmless(symbol) && call_runtime(loaded, symbol, name);
    }
    if (!self->searched)
        self->runtime = find_runtime(0);
    self->searched = true;
    return is_harmless(symbol) ? call_runtime(self->runtime, symbol, name)
                               : ask_child(self, symbol, name);
}

bool vp_demangle(vp_demangler *demangler, const char *symbol, vp_buffer *name) {
    char bare[VP_MAX_NAME];
    size_t length = strcspn(symbol, "@"); /* as in "@plt" */
    if (symbol[0] != '_' || length >= sizeof bare)
        return false;
    memcpy(bare, symbol, length);
    bare[length] = 0;
    if (!vp_demangle_rust(bare, name) && !demangle_cpp(demangler, bare, name))
        return false;
    vp_buffer_add_text(name, symbol + length);
    return true;
}

bool vp_demangle_in_process(const char *symbol, vp_buffer *name) {
    return vp_demangle(NULL, symbol, name);
}

vp_demangler *vp_demangler_new(void) {
    return calloc(1, sizeof(vp_demangler));
}

void vp_demangler_free(vp_demangler *demangler) {
    if (demangler && demangler->child)
        end_child(demangler);
    free(demangler);
}
