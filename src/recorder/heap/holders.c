/* Finds what keeps Python's sampled blocks alive, by a breadth-first search from the modules and
 * then from the threads. It follows references as the garbage collector does. It runs no Python
 * code, changes no object, and takes nothing from the program's allocators. */
#include "platform/system.h"
#include "recorder/caveats.h"
#include "recorder/cpython.h"
#include "recorder/heap/holder_paths.h"
#include "recorder/heap/python.h"
#include "recorder/heap/sampling.h"
#include "recorder/read_section.h"
#include "recorder/recorder.h"

enum { WORD = sizeof(uintptr_t), ALIGNMENT = 16 };
/* Once the queue is crowded, the search goes on depth first, in the nodes that are kept for that.
 */
enum { QUEUE_SIZE = 1 << 20, CROWDED = QUEUE_SIZE / 2, DEEPEST_RECURSION = 32 };
/* The objects that have been seen have a bit each, in a bitmap for each region that has any. */
enum { REGION_SIZE = 1 << 26, MOST_REGIONS = 1 << 13, BITMAP_SIZE = REGION_SIZE / ALIGNMENT / 8 };

typedef struct {
    uintptr_t object;
    uint32_t parent;
    uint16_t depth, root_kind;
} node;

typedef struct {
    vp_walk walk; /* for its reader of memory, which trusts us except while a path is named */
    vp_py py;
    uintptr_t state, interpreter; /* of the thread that searches */
    uint64_t deadline_ns;
    uint32_t visits;
    bool is_cut_short, has_skipped;
    node current; /* whose references are being followed */
    uint32_t current_index, queued, expanded, recursion;
    node nodes[QUEUE_SIZE + DEEPEST_RECURSION];
    struct {
        uintptr_t number;
        uint8_t *bitmap;
    } regions[MOST_REGIONS];
} search;

static bool is_first_visit(search *self, uintptr_t object) {
    uintptr_t number = object / REGION_SIZE, bit = object % REGION_SIZE / ALIGNMENT;
    size_t first = vp_hash(number) % MOST_REGIONS, at = first;
    while (self->regions[at].bitmap && self->regions[at].number != number)
        if ((at = (at + 1) % MOST_REGIONS) == first)
            return false;
    if (!self->regions[at].bitmap) {
        self->regions[at].number = number;
        self->regions[at].bitmap = vp_pages_map(BITMAP_SIZE);
    }
    uint8_t *bitmap = self->regions[at].bitmap, mask = (uint8_t)(1U << bit % 8);
    self->is_cut_short |= !bitmap;
    if (!bitmap || bitmap[bit / 8] & mask)
        return false;
    bitmap[bit / 8] |= mask;
    return true;
}

/* ---- The blocks of an object ---- */

static void send_holder(search *self, uintptr_t block, node holder) {
    uintptr_t chain[VP_LONGEST_CHAIN];
    char path[VP_LONGEST_PATH];
    for (node next = holder;; next = self->nodes[next.parent]) {
        chain[next.depth] = next.object;
        if (!next.depth)
            break;
    }
    self->walk.memory.low = self->walk.memory.high = 0;
    vp_describe_chain(&self->py, holder.root_kind, chain, holder.depth + 1U, path);
    self->walk.memory.high = UINTPTR_MAX;
    vp_read_section section;
    /* The heap is on again only if the program has begun another recording meanwhile. */
    if (!vp_read_section_enter(&section))
        return;
    if (!atomic_load(&vp_heap_is_on) && vp_blocks_remove(block) >= 0) {
        vp_make_room();
        vp_send_bytes(&vp_recorder->sender.ring, VP_MESSAGE_HOLDER, block, path, strlen(path));
    }
    vp_read_section_leave(&section);
    self->is_cut_short |= vp_monotonic_ns() > self->deadline_ns;
}

static inline void claim(search *self, uintptr_t block, node holder) {
    if (vp_may_be_sampled((const void *)block) && block < VP_MAPPING_KEY && vp_blocks_have(block))
        send_holder(self, block, holder);
}

/* The garbage collector's links, and the pointers to a dict and to weak references, come first. */
static uintptr_t block_of(const vp_py *py, uintptr_t object, uint32_t flags) {
    enum { MANAGED_WEAK_REFERENCES = 1 << 3 };
    uint32_t managed =
        (uint32_t)py->at->type.managed_dict_flag | (py->minor >= 12 ? MANAGED_WEAK_REFERENCES : 0);
    bool has_links = flags & VP_HAS_GC && !py->python->build.free_threaded;
    return object - (has_links ? 2 * WORD : 0) - (flags & managed ? 2 * WORD : 0);
}

/* A list has its items in a block of their own, as a dict or a numpy array has. Any word of the
 * object that points to the start of a block is taken to own it. */
static void claim_buffers(search *self, node owner, uintptr_t type) {
    enum { MOST_READ = 32 * WORD };
    const vp_py *py = &self->py;
    uintptr_t object = owner.object, dict;
    uintptr_t size = vp_py_word(py, type, py->at->type.basic_size);
    uintptr_t end = object + VP_MIN(size, MOST_READ);
    /* Some objects are allocated smaller than their type says. */
    if ((end - 1) / VP_PAGE != object / VP_PAGE && !vp_memory_probe(end - 1))
        return;
    for (uintptr_t at = object + (uintptr_t)py->at->object.size; at + WORD <= end; at += WORD)
        claim(self, vp_py_word(py, at, 0), owner);
    /* These two point a little way into their block. */
    if (type == py->the->list_type && py->python->build.free_threaded)
        claim(self, vp_py_word(py, object, py->at->list.items) - WORD, owner);
    uintptr_t values = py->minor > 12               ? 0
                       : type == py->the->dict_type ? vp_py_word(py, object, py->at->dict.values)
                                                    : vp_py_managed_values(py, object, type, &dict);
    if (values && py->minor >= 11)
        claim(self, values - *(const uint8_t *)(values - 1), owner);
}

/* ---- The search ---- */

static int visit(uintptr_t object, search *self);

static void expand(search *self, uint32_t index) {
    const vp_py *py = &self->py;
    uint32_t outer_index = self->current_index;
    node outer = self->current, own = self->current = self->nodes[self->current_index = index];
    uintptr_t type = vp_py_type_of(py, own.object);
    int (*traverse)(uintptr_t, int (*)(uintptr_t, search *), search *);
    vp_py_read(py, type + (uintptr_t)py->at->type.flags + 2 * (size_t)WORD, (void *)&traverse,
               sizeof traverse);
    if (traverse)
        traverse(own.object, visit, self);
    /* The garbage collector has no need to visit keys that are all strings. */
    if (type == py->the->dict_type) {
        vp_dict_entries entries = vp_entries_of(py, vp_py_word(py, own.object, py->at->dict.keys));
        for (size_t i = 0; i < entries.count && !visit(vp_entry_key(py, entries, i), self); i++) {
        }
    }
    claim_buffers(self, own, type);
    self->current = outer;
    self->current_index = outer_index;
}

/* Past the longest chain, an object takes its parent's place in it. */
static node child_of(node parent, uint32_t index, uintptr_t object) {
    bool has_room = parent.depth < VP_LONGEST_CHAIN - 1;
    return (node){object, has_room ? index : parent.parent, (uint16_t)(parent.depth + has_room),
                  parent.root_kind};
}

static void enqueue(search *self, node found) {
    if (self->queued < CROWDED) {
        self->nodes[self->queued++] = found;
    } else if (self->recursion < DEEPEST_RECURSION) {
        self->nodes[QUEUE_SIZE + self->recursion] = found;
        expand(self, QUEUE_SIZE + self->recursion++);
        self->recursion--;
    } else if (self->queued < QUEUE_SIZE) {
        /* The nodes in between will be gone, so it hangs from the last one that is in the queue. */
        node above = self->nodes[self->expanded - 1];
        self->nodes[self->queued++] = child_of(above, self->expanded - 1, found.object);
    } else {
        self->has_skipped = true;
    }
}

/* Gives whether to stop. */
static int visit(uintptr_t object, search *self) {
    const vp_py *py = &self->py;
    if (++self->visits % 4096 == 0)
        self->is_cut_short |= vp_monotonic_ns() > self->deadline_ns;
    if (!object || self->is_cut_short)
        return self->is_cut_short;
    uintptr_t type = vp_py_type_of(py, object);
    uint32_t flags = vp_type_flags(py, type);
    /* The types that are written in C have none of the garbage collector's fields. */
    if (flags & VP_IS_METATYPE && !(vp_type_flags(py, object) & VP_IS_HEAP_TYPE))
        return 0;
    if (flags & VP_HAS_GC && !is_first_visit(self, object))
        return 0;
    node found = child_of(self->current, self->current_index, object);
    claim(self, block_of(py, object, flags), found);
    if (flags & VP_HAS_GC)
        enqueue(self, found);
    else if (type != py->the->text_type && type != py->the->bytes_type)
        claim_buffers(self, found, type);
    return 0;
}

static void expand_queue(search *self) {
    while (self->expanded < self->queued && !self->is_cut_short)
        expand(self, self->expanded++);
}

/* A module comes after those that it imports, so a variable is found where it is defined and not
 * where it is imported. Only __main__ is out of that order. */
static void search_modules(search *self, uintptr_t modules) {
    const vp_py *py = &self->py;
    if (vp_py_type_of(py, modules) != py->the->dict_type)
        return;
    vp_dict_entries entries = vp_entries_of(py, vp_py_word(py, modules, py->at->dict.keys));
    uintptr_t main = vp_py_item(py, modules, "__main__");
    for (size_t i = 0; i <= entries.count; i++) {
        uintptr_t module = i < entries.count ? vp_entry_value(py, entries, i) : main;
        uint32_t flags = vp_type_flags(py, vp_py_type_of(py, module));
        if ((module != main || i == entries.count) && flags & VP_HAS_GC &&
            !(flags & VP_IS_METATYPE) && self->queued < CROWDED && is_first_visit(self, module))
            enqueue(self, (node){module, .root_kind = VP_ROOT_MODULE});
    }
    expand_queue(self);
}

/* The queue is empty, and its room is used again. */
static void begin_root(search *self, uintptr_t root, vp_root_kind kind) {
    self->current = self->nodes[0] = (node){root, .root_kind = (uint16_t)kind};
    self->current_index = 0;
    self->queued = self->expanded = 1;
}

static void search_thread(search *self, const vp_py_thread *thread) {
    const vp_py *py = &self->py;
    vp_py_frame frame;
    for (uintptr_t address = thread->top;
         address && !self->is_cut_short && vp_py_read_frame(py, address, true, &frame);
         address = frame.previous) {
        begin_root(self, address, VP_ROOT_FRAME);
        size_t count = vp_py_length(py, vp_variable_names(py, &frame));
        for (size_t i = 0; i < count; i++) {
            uintptr_t value = vp_py_word(py, address + i * WORD, py->at->frame.locals);
            /* With both low bits set, it is a number and no reference. */
            if (value % 4 != 3)
                visit(VP_PY_UNTAGGED(value), self);
        }
        expand_queue(self);
    }
    begin_root(self, thread->address, VP_ROOT_THREAD);
    visit(vp_py_word(py, thread->address, py->at->thread.dict), self);
    visit(vp_py_word(py, thread->address, py->at->thread.context), self);
    expand_queue(self);
}

static void search_interpreter(search *self) {
    const vp_py *py = &self->py;
    uintptr_t interpreter = self->interpreter;
    self->walk.memory.high = UINTPTR_MAX;
    search_modules(self, vp_py_word(py, interpreter, py->at->interpreter.modules));
    /* A thread needs no GIL to add its state to the list, or to free one that has no frames. */
    for (vp_py_thread_list list = {0}; !self->is_cut_short;) {
        self->walk.memory = (vp_memory_reader){0};
        if (!vp_py_next_thread(py, interpreter, &list))
            break;
        self->walk.memory.high = UINTPTR_MAX;
        if (list.thread.top)
            search_thread(self, &list.thread);
    }
}

/* ---- Without a GIL, the other threads have to be stopped ---- */

/* A running thread may unmap its frames at any moment. */
static uintptr_t copy_word(uintptr_t object, int32_t offset) {
    uintptr_t word;
    return vp_memory_copy(&word, object + (uintptr_t)offset, sizeof word) ? word : 0;
}

/* Changes as the thread runs Python code. 0 if it is detached, and so counts as stopped already. */
static uint64_t progress_of(const vp_py *py, uintptr_t state) {
    enum { ATTACHED = 1 };
    uintptr_t frame = copy_word(state, py->at->thread.frame);
    return (int32_t)copy_word(state, py->at->thread.attachment) == ATTACHED
               ? vp_py_mix(frame + 1, copy_word(frame, py->at->frame.instruction))
               : 0;
}

/* Python waits for each thread without a limit, and one that is in a long C call does not stop. The
 * program may be calling os._exit() for that very reason. */
static bool others_would_stop(search *self) {
    static atomic_uint never;
    const vp_py *py = &self->py;
    for (vp_py_thread_list list = {0}; vp_py_next_thread(py, self->interpreter, &list);) {
        uintptr_t other = list.thread.address;
        uint64_t progress = other == self->state ? 0 : progress_of(py, other);
        while (progress && progress_of(py, other) == progress) {
            if (vp_monotonic_ns() > self->deadline_ns)
                return false;
            vp_wait_on(&never, 0, 100 * VP_MICROSECOND);
        }
        vmprof_walk_refresh(&self->walk.given);
    }
    return true;
}

static int search_once(void *object, void *self) {
    (void)object;
    search_interpreter(self);
    return 0;
}

/* No public function only stops the threads. But this one does for as long as it visits objects. */
static bool search_alone(search *self) {
    typedef void visitor(int (*callback)(void *object, void *argument), void *argument);
    visitor *visit_objects =
        (visitor *)vp_cpython_function(self->py.python, "PyUnstable_GC_VisitObjects");
    /* While we wait for one thread, another may begin a long call. So we look twice. */
    for (int i = 0; i < 2; i++)
        if (!visit_objects || !others_would_stop(self))
            return false;
    visit_objects(search_once, self);
    return true;
}

void vp_send_holders(vp_cpython *python, uintptr_t thread_state, uint64_t limit_ns) {
    search *self = atomic_load(&python->is_checked) ? vp_pages_map(sizeof *self) : NULL;
    if (!self)
        return;
    self->py = vp_py_begin(&python->base, &self->walk.given);
    self->deadline_ns = vp_monotonic_ns() + limit_ns;
    self->state = thread_state;
    self->interpreter = vp_py_word(&self->py, thread_state, python->layout.thread.interpreter);
    if (!python->build.free_threaded)
        search_interpreter(self);
    else if (!search_alone(self))
        vp_send_caveat_now("What keeps objects alive is not known, since a thread was in a long "
                           "call and could not be stopped.");
    if (self->is_cut_short || self->has_skipped)
        vp_send_caveat_now("There were too many objects to find what keeps all of them alive.");
    for (size_t i = 0; i < MOST_REGIONS; i++)
        vp_pages_unmap(self->regions[i].bitmap, BITMAP_SIZE);
    vp_pages_unmap(self, sizeof *self);
}
