/* Times the unwinder and the symbol tables on the libraries given as PATH FUNCTION pairs. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/compiler.h"
#include "base/map.h"
#include "base/text.h"
#include "symbols/symbols.h"
#include "walk/native/elf/mappings.h"
#include "walk/native/registers.h"

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static VP_NOINLINE double walk_from_depth(int depth, uintptr_t stack_high) {
    if (depth) {
        volatile double kept = walk_from_depth(depth - 1, stack_high);
        return kept;
    }
    size_t frames = 0;
    vp_cursor cursor;
    vp_memory_reader memory = {(uintptr_t)&cursor, stack_high};
    vp_place place;
    double start = cpu_ns();
    for (int round = 0; round < 100000; round++)
        for (vp_cursor_from_here(&cursor);
             vp_unwind_step(&cursor, &memory, &place) == VP_STEP_CALLER;)
            frames++;
    return (cpu_ns() - start) / (double)frames;
}

static void time_module(uint32_t module) {
    enum { ADDRESSES = 5000 };
    static uintptr_t stack[8192];
    const vp_mapping *mapping = vp_mappings_get(&vp_own_mappings, module);
    uintptr_t size = mapping->end - mapping->start;
    double miss = 0;
    for (int pass = 0; pass < 2; pass++) { /* the first brings the tables into memory */
        miss = cpu_ns();
        for (uint64_t i = 0; i < ADDRESSES; i++) {
            vp_memory_reader memory = {(uintptr_t)stack, (uintptr_t)(stack + VP_COUNT(stack))};
            vp_cursor cursor;
            vp_place place;
            vp_cursor_begin(&cursor, mapping->start + vp_hash(i * 2 + pass) % size, memory.low,
                            true);
            vp_register_set(&cursor, VP_FP, memory.low);
            vp_unwind_step(&cursor, &memory, &place);
        }
        miss = (cpu_ns() - miss) / ADDRESSES;
    }
    vp_symbols *symbols = vp_symbols_new();
    uint32_t low = (uint32_t)(mapping->start - mapping->bias);
    double start = cpu_ns();
    vp_symbols_find(symbols, (vp_place){module, low});
    double loaded = cpu_ns();
    for (uint64_t i = 0; i < ADDRESSES; i++)
        vp_symbols_find(symbols, (vp_place){module, low + (uint32_t)(vp_hash(i) % size)});
    printf("%-36.36s %9.2f %14.0f %14.1f\n", vp_base_name(vp_modules_get(module)->path), miss / 1e3,
           (loaded - start) / 1e3, (cpu_ns() - loaded) / 1e3 / ADDRESSES);
    vp_symbols_free(symbols);
}

int main(int count, char **words) {
    for (int i = 1; i + 1 < count; i += 2)
        if (!dlopen(words[i], RTLD_LAZY | RTLD_GLOBAL))
            return fprintf(stderr, "%s\n", dlerror()), 1;
    double start = cpu_ns();
    vp_modules_refresh();
    double first = cpu_ns();
    for (int i = 0; i < 1000; i++)
        vp_modules_refresh();
    printf("refresh: %.0f us for %u modules, then %.0f ns\n", (first - start) / 1e3,
           vp_mappings_count(&vp_own_mappings), (cpu_ns() - first) / 1000);
    printf("cached step: %.1f ns a frame\n", walk_from_depth(30, (uintptr_t)words));
    printf("%-36s %9s %14s %14s\n", "", "miss, us", "first name, us", "later name, us");
    for (int i = 1; i + 1 < count; i += 2) {
        vp_place place;
        if (vp_modules_find((uintptr_t)dlsym(RTLD_DEFAULT, words[i + 1]), &place))
            time_module(place.module);
    }
    return 0;
}
