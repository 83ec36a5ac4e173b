/* Reads the stacks of a process that may be stuck, and so cannot be asked for them. It is not
 * stopped: a stack counts if its thread slept throughout, or if two readings agree. */
#include "cpython/remote/remote.h"

#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "collector/command_name.h"
#include "cpython/location_table.h"
#include "platform/system.h"
#include "profile/source.h"

enum { PROCESS = 1, MOST_READINGS = 20, MOST_TASKS = 1 << 20, LONGEST_LINE_TABLE = 1 << 20 };
/* What each sample stands for. */
#define MOMENT_NS (100 * VP_MILLISECOND)

typedef VP_ARRAY(vp_id) frame_list;

typedef struct {
    const vp_remote *python;
    vp_profile *profile;
    vp_sink *sink;
    uint64_t now_ns, asyncio;
    vp_target_threads threads; /* each one's number in the profile is its place plus one */
    vp_remote_threads states;
    vp_map frames; /* by a hash of code and position */
} look;

static vp_id add_marker(look *self, const char *name) {
    vp_id function =
        vp_profile_add_function(self->profile, (vp_function){VP_KIND_MARKER, name, ""});
    return vp_profile_add_frame(self->profile, (vp_frame){function});
}

static vp_id push(look *self, vp_id stack, vp_id frame) {
    return vp_profile_add_stack(self->profile, (vp_stack){stack, frame});
}

static uint32_t find_line(const vp_remote *python, uint64_t code, uint32_t first_line,
                          uint32_t position) {
    uint64_t table = vp_remote_word(python, code + python->at.line_table);
    size_t size = VP_MIN(vp_remote_word(python, table + python->at.bytes_size), LONGEST_LINE_TABLE);
    vp_buffer copy = {0};
    uint8_t *bytes = vp_buffer_room(&copy, size);
    uint32_t line = bytes && vp_remote_read(python, table + python->at.bytes_data, bytes, size)
                        ? vp_line_in_table(bytes, size, first_line, position)
                        : 0;
    vp_buffer_free(&copy);
    return line;
}

static vp_id describe(look *self, uint64_t code, uint32_t position) {
    const vp_remote *python = self->python;
    char name[VP_MAX_NAME], file[VP_MAX_NAME];
    vp_remote_text(python, vp_remote_word(python, code + python->at.qualified_name), name);
    vp_remote_text(python, vp_remote_word(python, code + python->at.file), file);
    uint32_t first_line = (uint32_t)vp_remote_word(python, code + python->at.first_line);
    const char *ours = python->target->methods->locate(python->target, file);
    vp_function function = {VP_KIND_PYTHON, name, file,
                            first_line,     0,    ours ? vp_source_hash(ours) : 0};
    return vp_profile_add_frame(self->profile,
                                (vp_frame){vp_profile_add_function(self->profile, function),
                                           find_line(python, code, first_line, position)});
}

/* 0 for the interpreter's own frames. */
static vp_id read_frame(look *self, uint64_t frame) {
    enum { OWNED_BY_INTERPRETER = 3, TAG_BITS = 3, CODE_UNIT = 2 };
    const vp_remote *python = self->python;
    uint64_t code = vp_remote_word(python, frame + python->at.executable) & ~(uint64_t)TAG_BITS;
    if ((uint8_t)vp_remote_word(python, frame + python->at.owner) >= OWNED_BY_INTERPRETER ||
        !vp_remote_type_is(python, code, "code"))
        return 0;
    uint64_t bytecode = code + python->at.bytecode;
    uint32_t copy = python->free_threaded
                        ? (uint32_t)vp_remote_word(python, frame + python->at.bytecode_copy)
                        : 0;
    if (copy) /* their array begins with its size */
        bytecode =
            vp_remote_word(python, vp_remote_word(python, code + python->at.bytecode_copies) +
                                       (1 + (uint64_t)copy) * sizeof(uint64_t));
    uint64_t position =
        (vp_remote_word(python, frame + python->at.instruction) - bytecode) / CODE_UNIT;
    uint64_t key = vp_hash(code) ^ position;
    vp_id id = (vp_id)vp_map_get(&self->frames, key);
    if (id)
        return id;
    id = describe(self, code, (uint32_t)position);
    if (id)
        vp_map_put(&self->frames, key, id);
    return id;
}

static bool is_trampoline(const look *self, vp_id frame) {
    const vp_function *function = vp_frame_function(self->profile, frame);
    return !strcmp(function->file, function->name) && !strcmp(function->name, "__init__");
}

static vp_id read_stack(look *self, const vp_remote_thread *state) {
    const vp_remote *python = self->python;
    frame_list frames = {0};
    uint64_t frame = vp_remote_word(python, state->address + python->at.current_frame);
    for (int depth = 0; frame && depth < VP_MAX_DEPTH; depth++) {
        vp_id id = read_frame(self, frame);
        if (id && !is_trampoline(self, id) && !vp_array_push(&frames, id))
            break;
        frame = vp_remote_word(python, frame + python->at.caller);
    }
    vp_id stack = 0;
    while (frames.count)
        stack = push(self, stack, frames.items[--frames.count]);
    vp_array_free(&frames);
    return stack;
}

/* A thread that is in several interpreters is running the newest that has frames. */
static const vp_remote_thread *state_of(const look *self, const vp_target_thread *thread) {
    for (const vp_remote_thread *next = self->states.items;
         next < self->states.items + self->states.count; next++)
        if (next->native_id == thread->inner_id &&
            vp_remote_word(self->python, next->address + self->python->at.current_frame))
            return next;
    return NULL;
}

static vp_id read_steady_stack(look *self, const vp_remote_thread *state,
                               vp_target_thread *thread) {
    vp_target *target = self->python->target;
    vp_id earlier = 0;
    for (int reading = 0; reading < MOST_READINGS; reading++) {
        vp_target_thread before = *thread;
        vp_id stack = read_stack(self, state);
        if (!target->methods->look_at_thread(target, thread))
            return 0;
        if ((before.sleeps && thread->sleeps && before.turns == thread->turns) ||
            (reading && stack == earlier))
            return stack;
        earlier = stack;
    }
    return push(self, 0, add_marker(self, "[changing too fast to read]"));
}

static void classify_wait(look *self, const vp_remote_thread *state, uint64_t futex,
                          vp_sample *sample) {
    enum { GIL_SIZE = 128 }; /* as far as its first condition and mutex */
    const vp_remote *python = self->python;
    sample->state = futex ? VP_STATE_LOCK : VP_STATE_BLOCKED;
    uint64_t gil = state ? vp_remote_word(python, state->interpreter + python->at.gil_pointer) : 0;
    if (!gil || futex - gil >= GIL_SIZE)
        return;
    sample->state = VP_STATE_GIL;
    uint64_t holder = vp_remote_word(python, gil + python->at.own_gil_holder - python->at.own_gil);
    uint64_t holder_id = vp_remote_word(python, holder + python->at.native_id);
    for (size_t i = 0; i < self->threads.count; i++)
        if (self->threads.items[i].inner_id == holder_id && i + 1 != sample->thread)
            sample->cause_thread = (vp_id)i + 1;
}

/* The table that the module _asyncio keeps for debuggers. */
typedef struct {
    uint64_t task_size, task_name, awaited_by, is_task, awaited_by_is_set, coroutine, node;
    uint64_t interpreter_size, interpreter_tasks;
    uint64_t thread_size, running_loop, running_task, tasks;
} asyncio_offsets;

static bool is_generator(const vp_remote *python, uint64_t object) {
    return vp_remote_type_is(python, object, "coroutine") ||
           vp_remote_type_is(python, object, "generator");
}

/* 0 unless the task is suspended. */
static vp_id read_awaits(look *self, uint64_t coroutine) {
    enum { CREATED, SUSPENDED, AWAITING, LONGEST_CHAIN = 1024 };
    const vp_remote *python = self->python;
    bool is_first_version = python->minor == VP_OLDEST_REMOTE_MINOR;
    vp_id stack = 0;
    for (int depth = 0; depth < LONGEST_CHAIN && is_generator(python, coroutine); depth++) {
        int state = (int8_t)vp_remote_word(python, coroutine + python->at.generator_state) +
                    (is_first_version ? 3 : 0);
        uint64_t frame = coroutine + python->at.generator_frame;
        vp_id id = state >= CREATED && state <= AWAITING ? read_frame(self, frame) : 0;
        if (!id)
            return 0;
        if (!stack) {
            char marker[160];
            snprintf(marker, sizeof marker, "[task %s]",
                     vp_frame_function(self->profile, id)->name);
            stack = push(self, 0, add_marker(self, marker));
        }
        stack = push(self, stack, id);
        uint64_t top = vp_remote_word(python, frame + python->at.stack_pointer);
        uint64_t awaited = top - (is_first_version ? 1 : 2) * sizeof(uint64_t);
        coroutine = state == AWAITING ? vp_remote_word(python, awaited) & ~(uint64_t)3 : 0;
    }
    return stack;
}

static void add_tasks(look *self, const vp_remote_thread *state, vp_id thread) {
    const vp_remote *python = self->python;
    asyncio_offsets at;
    if (!self->asyncio || !vp_remote_read(python, self->asyncio, &at, sizeof at))
        return;
    uint64_t head = state->address + at.tasks, node = head;
    for (int count = 0; count < MOST_TASKS; count++) {
        node = vp_remote_word(python, node + python->at.next_node);
        if (!node || node == head)
            return;
        uint64_t coroutine = vp_remote_word(python, node - at.node + at.coroutine);
        vp_sample sample = {self->now_ns, MOMENT_NS, thread, read_awaits(self, coroutine),
                            .state = VP_STATE_AWAITING};
        if (sample.stack && sample.stack == read_awaits(self, coroutine) &&
            !vp_array_push(&self->profile->samples, sample))
            return;
    }
}

static void add_thread(look *self, vp_id id) {
    vp_target_thread *thread = &self->threads.items[id - 1];
    const vp_remote_thread *state = state_of(self, thread);
    vp_sample sample = {self->now_ns, MOMENT_NS, id,
                        state ? read_steady_stack(self, state, thread) : 0};
    if (!sample.stack)
        sample.stack = push(self, 0, add_marker(self, "[native code]"));
    if (thread->sleeps)
        classify_wait(self, state, thread->futex, &sample);
    if (sample.state == VP_STATE_BLOCKED && *thread->kernel_wait) {
        char marker[96];
        snprintf(marker, sizeof marker, "[kernel: %s]", thread->kernel_wait);
        sample.stack = push(self, sample.stack, add_marker(self, marker));
    }
    self->sink->failed |= !sample.stack || !vp_array_push(&self->profile->samples, sample);
    if (state)
        add_tasks(self, state, id);
}

static void introduce(look *self) {
    const vp_remote *python = self->python;
    vp_buffer arguments = {0}, command = {0};
    python->target->methods->arguments(python->target, &arguments);
    vp_add_command_name(&command, (const char *)arguments.bytes, arguments.size);
    char vm[32];
    snprintf(vm, sizeof vm, "cpython 3.%u.%u%s", python->minor, python->micro,
             python->free_threaded ? "t" : "");
    const vp_sink_methods *methods = self->sink->methods;
    methods->process(self->sink,
                     &(vp_process){python->target->pid, 0, vp_buffer_text(&command), vm, "",
                                   self->now_ns - MOMENT_NS, .flags = VP_PROCESS_WAITS});
    for (size_t i = 0; i < self->threads.count; i++)
        methods->thread(self->sink, &(vp_thread){PROCESS, self->threads.items[i].id,
                                                 self->threads.items[i].name});
    vp_buffer_free(&arguments);
    vp_buffer_free(&command);
}

vp_profile *vp_remote_look(const vp_remote *python) {
    vp_target *target = python->target;
    look self = {python, vp_profile_new(), .now_ns = vp_unix_ns(),
                 .asyncio = target->methods->find_section(target, "AsyncioDebug")};
    self.sink = self.profile ? vp_profile_sink(self.profile) : NULL;
    target->methods->list_threads(target, &self.threads);
    vp_remote_list_threads(python, &self.states);
    if (self.sink)
        introduce(&self);
    for (vp_id id = 1; self.sink && !self.sink->failed && id <= self.threads.count; id++)
        add_thread(&self, id);
    vp_error ignored;
    bool whole = self.sink && self.sink->methods->close(self.sink, &ignored);
    vp_array_free(&self.threads);
    vp_array_free(&self.states);
    vp_map_free(&self.frames);
    if (whole)
        return self.profile;
    vp_profile_free(self.profile);
    return NULL;
}
