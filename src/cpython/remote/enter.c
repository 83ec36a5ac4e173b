/* Has the interpreter run a script that loads our extension module and opens a door. */
#include "cpython/remote/remote.h"

#include <string.h>

#include "platform/system.h"

#define POLL_NS (5 * VP_MILLISECOND)
/* The main thread's state is never freed, so it alone is asked at first. Another's is freed when
 * its thread ends, so that thread is stopped for the moment of writing. */
#define MAIN_THREAD_ALONE_NS (200 * VP_MILLISECOND)
/* For a script that has been taken up to load the module. */
#define GRACE_NS (3 * VP_SECOND)

/* It imports nothing new. It reports a failure as a comment at the end of its own file. */
static const char SCRIPT[] =
    "try:\n"
    "    import _frozen_importlib, _imp, posix, sys\n"
    "    module = sys.modules.get('vmprof._capture')\n"
    "    folders = [bytes.fromhex(folder).decode(sys.getfilesystemencoding(), 'surrogateescape')]\n"
    "    for folder in folders + [f'{entry}/vmprof' for entry in sys.path if entry]:\n"
    "        path = f'{folder}/_capture{_imp.extension_suffixes()[0]}'\n"
    "        if not module and posix.access(path, posix.R_OK):\n"
    "            spec = _frozen_importlib.ModuleSpec('vmprof._capture', None, origin=path)\n"
    "            module = _imp.create_dynamic(spec)\n"
    "            _imp.exec_dynamic(module)\n"
    "    if not module:\n"
    "        raise ImportError(\n"
    "            'it can read no vmprof that was built for its Python, so run '\n"
    "            f'`{sys.executable} -m pip install .` in the source folder of vmprof-next')\n"
    "    module.allow_attach_once()\n"
    "except Exception as error:\n"
    "    with open(own_path, 'ab') as reply:\n"
    "        reply.write(f'#{error}'.replace('\\n', ' ').encode(errors='replace') + b'\\n')\n";

typedef struct {
    const vp_remote *python;
    const char *path;
    vp_remote_threads asked;
    const vp_remote_thread *main;
} request;

/* What is done to a thread while it is held. */
typedef struct {
    request *request;
    const vp_remote_thread *thread;
    bool withdrawn;
} errand;

static bool write_script(request *self, vp_error *error) {
    vp_target *target = self->python->target;
    self->path = target->methods->make_file(target, error);
    if (!self->path)
        return false;
    vp_buffer folder = {0}, script = {0};
    target->methods->library_folder(&folder);
    vp_buffer_printf(&script, "own_path = '%s'\nfolder = '", self->path);
    for (size_t i = 0; i < folder.size; i++)
        vp_buffer_printf(&script, "%02x", folder.bytes[i]);
    vp_buffer_printf(&script, "'\n%s", SCRIPT);
    bool written =
        script.failed ? vp_fail_memory(error) : target->methods->fill_file(target, &script, error);
    vp_buffer_free(&folder);
    vp_buffer_free(&script);
    return written;
}

static bool contains(const vp_remote_threads *threads, const vp_remote_thread *thread) {
    for (size_t i = 0; i < threads->count; i++)
        if (!memcmp(&threads->items[i], thread, sizeof *thread))
            return true;
    return false;
}

/* A thread leaves its last frame well before its state is freed. */
static bool is_in_python(const vp_remote *python, const vp_remote_thread *thread) {
    uint64_t frame = vp_remote_word(python, thread->address + python->at.current_frame);
    return vp_remote_word(python, thread->address + python->at.native_id) == thread->native_id &&
           vp_remote_word(python, frame + python->at.caller);
}

static uint64_t pending_call_of(const vp_remote *python, const vp_remote_thread *thread) {
    return thread->address + python->at.debugger + python->at.pending_call;
}

static bool is_pending(const vp_remote *python, const vp_remote_thread *thread) {
    return (uint32_t)vp_remote_word(python, pending_call_of(python, thread)) == 1;
}

static void ask(request *self, const vp_remote_thread *thread) {
    enum { PLEASE_STOP = 1 << 5 };
    const vp_remote *python = self->python;
    vp_target *target = python->target;
    uint64_t breaker = thread->address + python->at.eval_breaker;
    uint8_t events;
    /* A request that is there already is another debugger's. */
    if (is_pending(python, thread) || !vp_array_push(&self->asked, *thread))
        return;
    target->methods->write(target, thread->address + python->at.debugger + python->at.script_path,
                           self->path, strlen(self->path) + 1);
    target->methods->write(target, pending_call_of(python, thread), &(int32_t){1}, sizeof(int32_t));
    if (vp_remote_read(python, breaker, &events, 1))
        target->methods->write(target, breaker, &(uint8_t){events | PLEASE_STOP}, 1);
}

static void ask_held(void *context) {
    const errand *to = context;
    if (is_in_python(to->request->python, to->thread))
        ask(to->request, to->thread);
}

/* False if the thread has taken the request up. */
static bool withdraw(const vp_remote *python, const vp_remote_thread *thread) {
    return is_pending(python, thread) &&
           python->target->methods->write(python->target, pending_call_of(python, thread),
                                          &(int32_t){0}, sizeof(int32_t));
}

static void withdraw_from_held(void *context) {
    errand *to = context;
    to->withdrawn =
        is_in_python(to->request->python, to->thread) && withdraw(to->request->python, to->thread);
}

/* NULL if it has gone. */
static const vp_target_thread *find_running(const vp_target_threads *threads,
                                            const vp_remote_thread *thread) {
    for (size_t i = 0; i < threads->count; i++)
        if (threads->items[i].inner_id == thread->native_id)
            return &threads->items[i];
    return NULL;
}

/* Those that a stop leaves unharmed. One that is blocked in another call is left for later. */
static void ask_the_others(request *self) {
    vp_target *target = self->python->target;
    vp_remote_threads states = {0};
    vp_target_threads threads = {0};
    vp_remote_list_threads(self->python, &states);
    target->methods->list_threads(target, &threads);
    for (const vp_remote_thread *state = states.items; state < states.items + states.count;
         state++) {
        const vp_target_thread *found = find_running(&threads, state);
        if (!found || state->interpreter != self->main->interpreter ||
            contains(&self->asked, state))
            continue;
        /* It may have begun another call while those before it were held. */
        vp_target_thread now = {found->id};
        if (target->methods->look_at_thread(target, &now) && (!now.sleeps || now.futex))
            target->methods->hold(&now, ask_held, &(errand){self, state});
    }
    vp_array_free(&states);
    vp_array_free(&threads);
}

/* Returns whether any thread has taken the request up. */
static bool take_back(request *self) {
    vp_target *target = self->python->target;
    vp_target_threads threads = {0};
    target->methods->list_threads(target, &threads);
    bool any_taken = false;
    for (size_t i = 0; i < self->asked.count; i++) {
        errand to = {self, &self->asked.items[i]};
        const vp_target_thread *thread = find_running(&threads, to.thread);
        if (to.thread->address == self->main->address)
            to.withdrawn = withdraw(self->python, self->main);
        else if (thread && is_pending(self->python, to.thread))
            target->methods->hold(thread, withdraw_from_held, &to);
        any_taken |= !to.withdrawn;
    }
    vp_array_free(&threads);
    return any_taken;
}

/* Returns whether there is no more to wait for. */
static bool await_door(vp_target *target, uint64_t patience_ns, atomic_uint *cancelled,
                       vp_buffer *reply) {
    for (uint64_t start = vp_monotonic_ns(); vp_monotonic_ns() - start < patience_ns;) {
        target->methods->read_reply(target, reply);
        if (reply->size || atomic_load(cancelled) || target->methods->has_door(target) ||
            target->methods->has_ended(target))
            return true;
        vp_wait_on(cancelled, 0, VP_MAX(POLL_NS, (vp_monotonic_ns() - start) / 16));
    }
    return false;
}

static bool explain(vp_target *target, vp_buffer *reply, uint64_t patience_ns, vp_error *error) {
    const char *text = vp_buffer_text(reply);
    if (*text)
        return vp_fail(error, "%.*s", (int)strcspn(text + 1, "\n"), text + 1);
    if (target->methods->has_ended(target))
        return vp_fail(error, "it has ended");
    return vp_fail(error,
                   "it ran no Python code in %g s, so it is idle or stuck. `vmprof dump %u` shows "
                   "where, and --wait waits longer",
                   (double)patience_ns / 1e9, (unsigned)target->pid);
}

static const vp_remote_thread *find_main(const vp_remote *python,
                                         const vp_remote_threads *threads) {
    for (const vp_remote_thread *next = threads->items; next < threads->items + threads->count;
         next++)
        if (!vp_remote_word(python, next->interpreter + python->at.interpreter_id) &&
            vp_remote_word(python, next->interpreter + python->at.main_thread) == next->address)
            return next;
    return NULL;
}

static bool may_ask(const vp_remote *python, const vp_remote_thread *main, vp_error *error) {
    if (!main)
        return vp_fail(error, "its interpreter is starting or ending");
    return (uint32_t)vp_remote_word(python, main->interpreter + python->at.debugging_enabled) ==
               1 ||
           vp_fail(error, "its Python has remote debugging turned off. Start it with "
                          "VMPROF_ATTACH=1, or without PYTHON_DISABLE_REMOTE_DEBUG");
}

bool vp_remote_enter(const vp_remote *python, uint64_t patience_ns, atomic_uint *cancelled,
                     vp_error *error) {
    vp_target *target = python->target;
    static atomic_uint never;
    request self = {python};
    vp_remote_threads threads = {0};
    vp_buffer reply = {0};
    vp_remote_list_threads(python, &threads);
    self.main = find_main(python, &threads);
    bool entered = may_ask(python, self.main, error) && write_script(&self, error);
    if (entered) {
        ask(&self, self.main);
        for (uint64_t start = vp_monotonic_ns();
             !await_door(target, MAIN_THREAD_ALONE_NS, cancelled, &reply) &&
             vp_monotonic_ns() - start < patience_ns;)
            ask_the_others(&self);
        /* Its file must outlast the script, or the program would print that it is missing. */
        if (take_back(&self) && !reply.size)
            await_door(target, GRACE_NS, &never, &reply);
        entered = target->methods->has_door(target) || explain(target, &reply, patience_ns, error);
        /* Of several threads, another may be just about to read it. */
        if (entered && self.asked.count == 1)
            target->methods->remove_file(target);
    }
    vp_array_free(&self.asked);
    vp_array_free(&threads);
    vp_buffer_free(&reply);
    return entered;
}
