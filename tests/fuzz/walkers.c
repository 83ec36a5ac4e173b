/* A libFuzzer entry point. The input says how to damage the memory of a real Python and a real Lua,
 * which the walkers then read from outside. VMPROF_FUZZ_PYTHON names the Python. */
#include "base/map.h"
#include "outside.h"

enum { MAX_THREADS = 8, WORDS_A_PAGE = VP_PAGE / sizeof(uint64_t) };

/* The pages that the walkers read of a program that has since been ended. */
typedef struct {
    target *process;
    thread_place threads[MAX_THREADS];
    size_t thread_count;
    vp_map pages;                   /* by address */
    VP_ARRAY(uintptr_t) damageable; /* those that are read one at a time */
    bool is_whole;
} snapshot;

static snapshot snapshots[2], *current;

/* How many threads and stacks of tasks were read, and how many were not. */
size_t walks_whole, walks_refused;

static uint8_t *page_at(uintptr_t address, bool is_alone) {
    uint8_t *page = (uint8_t *)(uintptr_t)vp_map_get(&current->pages, address);
    if (page || current->is_whole)
        return page;
    page = malloc(VP_PAGE);
    if (!page || !read_process(&current->process->source, page, address, VP_PAGE)) {
        free(page);
        return NULL;
    }
    require(vp_map_put(&current->pages, address, (uintptr_t)page) &&
                (!is_alone || vp_array_push(&current->damageable, address)),
            "memory");
    return page;
}

static bool read_snapshot(vp_memory_source *self, void *into, uintptr_t address, size_t size) {
    (void)self;
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % VP_PAGE;
        const uint8_t *page = page_at(address + done - offset, size == VP_PAGE);
        if (!page)
            return false;
        part = VP_MIN(size - done, VP_PAGE - offset);
        memcpy((char *)into + done, page + offset, part);
    }
    return true;
}

/* Damage to the module's tables would mostly end a pass at once, so it comes after detection
 * unless it is `early`. Naming a native function copies megabytes, and is done only then. */
static void read_everything(bool early) {
    target *process = current->process;
    if (early)
        find_walkers(process);
    for (size_t i = 0; i < 2 * current->thread_count; i++) {
        thread_place place = current->threads[i / 2];
        place.asleep = i % 2;
        bool whole = walk_thread(process, place, true) && vp_walk_depth(&process->walk);
        ++*(whole ? &walks_whole : &walks_refused);
    }
    scan_tasks(process);
    vp_walker *walker = vp_walker_at(&process->walkers, 0);
    if (walker && early)
        walker->methods->native_name(walker, &process->walk.given, walker->own_address, NULL);
    forget_walkers(process);
}

static void take_snapshot(snapshot *into, char *const *command) {
    char line[64];
    current = into;
    into->process = start_target(command, line, sizeof line);
    into->thread_count = find_sleepers(into->process, into->threads, MAX_THREADS);
    read_mappings(into->process);
    into->process->source.copy = read_snapshot;
    read_everything(true);
    into->is_whole = true;
    end_target(into->process);
}

typedef struct {
    uint16_t page, word, other_page, other_word;
} damage;

static uint64_t *word_at(uint16_t page, uint16_t word, uintptr_t *address) {
    uintptr_t start = current->damageable.items[page % current->damageable.count];
    *address = start + word % WORDS_A_PAGE * sizeof(uint64_t);
    return (uint64_t *)page_at(start, true) + word % WORDS_A_PAGE;
}

/* Most of these are still pointers to something, or lengths, which random bytes would never be. */
static uint64_t damaged(uint64_t value, uintptr_t address, damage how) {
    uintptr_t other_address;
    uint64_t other = *word_at(how.other_page, how.other_word, &other_address);
    const uint64_t choices[] = {other,
                                other_address,
                                address - how.other_word % 16 * sizeof value,
                                value + (how.other_word % 32 - 16ULL) * sizeof value,
                                value ^ 1ULL << how.other_word % 64,
                                how.other_word % 4 - 2ULL,
                                UINT64_MAX >> how.other_word % 64,
                                0};
    return choices[how.word / WORDS_A_PAGE % VP_COUNT(choices)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!current) {
        char *python = getenv("VMPROF_FUZZ_PYTHON");
        take_snapshot(&snapshots[0],
                      (char *[]){python ? python : "python3",
                                 SOURCE_DIR "/tests/programs/interpreters/everything.py", "rest",
                                 NULL});
        take_snapshot(&snapshots[1],
                      (char *[]){"lua5.4", SOURCE_DIR "/tests/programs/lua/rests.lua", NULL});
    }
    if (!size)
        return 0;
    current = &snapshots[data[0] % 4 == 0];
    bool early = data[0] / 4 % 8 == 0;
    if (!early)
        find_walkers(current->process);
    static struct {
        uint64_t *word, value;
    } undo[1024];
    size_t count = VP_MIN((size - 1) / sizeof(damage), VP_COUNT(undo));
    for (size_t i = 0; i < count; i++) {
        damage how;
        uintptr_t address;
        memcpy(&how, data + 1 + i * sizeof how, sizeof how);
        undo[i].word = word_at(how.page, how.word, &address);
        undo[i].value = *undo[i].word;
        *undo[i].word = damaged(undo[i].value, address, how);
    }
    read_everything(early);
    while (count--)
        *undo[count].word = undo[count].value;
    return 0;
}
