/* The JIT map never reads the code, so most addresses here are made up. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "recorder/vm/jit.h"
#include "recorder/vm/registry.h"
#include "testing.h"

enum { BASE = 0x3fffe000, CODES = 400 }; /* the tests straddle nodes of the tree */
static vmprof_code codes[CODES];

static int register_codes(void **state) {
    (void)state;
    for (size_t i = 0; i < CODES; i++)
        if (vmprof_register_code(&(vmprof_code_info){.name = "f"}, &codes[i]) != VMPROF_OK)
            return -1;
    return 0;
}

static vmprof_result add(uintptr_t start, size_t size, vmprof_code code) {
    return vmprof_jit_add(&(vmprof_jit_code){(void *)start, size, code});
}

static size_t find(uintptr_t address, vp_jit_frame *chain, uint32_t *frame_size) {
    return vp_jit_find(address, chain, VMPROF_MAX_INLINING, frame_size);
}

static vmprof_code code_at(uintptr_t address) {
    vp_jit_frame chain[VMPROF_MAX_INLINING];
    uint32_t frame_size;
    return find(address, chain, &frame_size) ? chain[0].code : 0;
}

static void agrees_with_a_plain_array(void **state) {
    (void)state;
    enum { SPACE = 16384 };
    static vmprof_code owner[SPACE];
    size_t starts[CODES], sizes[CODES] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 20000 + CODES; step++) {
        size_t i = step < 20000 ? random_below(&seed, CODES) : (size_t)step - 20000;
        if (sizes[i]) {
            assert_int_equal(vmprof_jit_remove((void *)(BASE + starts[i])), VMPROF_OK);
            memset(owner + starts[i], 0, sizes[i] * sizeof *owner);
            sizes[i] = 0;
        } else if (step < 20000) {
            size_t unit = i % 3 ? 1 : 64, size = unit * (1 + random_below(&seed, 30));
            size_t start = random_below(&seed, (SPACE - size) / unit) * unit;
            bool vacant = true;
            for (size_t at = start; at < start + size; at++)
                vacant &= !owner[at];
            assert_int_equal(add(BASE + start, size, codes[i]),
                             vacant ? VMPROF_OK : VMPROF_INVALID);
            for (size_t at = start; vacant && at < start + size; at++)
                owner[at] = codes[i];
            starts[i] = start;
            sizes[i] = vacant ? size : 0;
        }
        for (size_t at = 0; step % 200 == 199 && at < SPACE; at++)
            assert_int_equal(code_at(BASE + at), owner[at]);
    }
}

static void gives_inline_chains_and_frame_sizes(void **state) {
    (void)state;
    vmprof_code f = codes[0], g = codes[1], h = codes[2];
    const vmprof_jit_span spans[] = {{10, 50, f, 1}, {10, 40, g, 2}, {20, 30, h, 3}, {20, 30, g, 4},
                                     {30, 30, h, 9}, {35, 40, h, 5}, {50, 60, f, 6}};
    const vmprof_jit_rule rules[] = {{0, 8}, {1, 16}, {4, VMPROF_JIT_FRAME_POINTER}, {69, 8}};
    assert_int_equal(vmprof_jit_add(&(vmprof_jit_code){(void *)BASE, 70, f, spans, VP_COUNT(spans),
                                                       rules, VP_COUNT(rules)}),
                     VMPROF_OK);
    const struct {
        uint32_t offset, frame_size, count;
        vp_jit_frame chain[4];
    } cases[] = {{0, 8, 1, {{f, 0}}},          {3, 16, 1, {{f, 0}}},
                 {10, 0, 2, {{f, 1}, {g, 2}}}, {29, 0, 4, {{f, 1}, {g, 2}, {h, 3}, {g, 4}}},
                 {30, 0, 2, {{f, 1}, {g, 2}}}, {39, 0, 3, {{f, 1}, {g, 2}, {h, 5}}},
                 {40, 0, 1, {{f, 1}}},         {50, 0, 1, {{f, 6}}},
                 {69, 8, 1, {{f, 0}}}};
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        vp_jit_frame chain[VMPROF_MAX_INLINING];
        uint32_t frame_size;
        assert_int_equal(find(BASE + cases[i].offset, chain, &frame_size), cases[i].count);
        assert_memory_equal(chain, cases[i].chain, cases[i].count * sizeof *chain);
        assert_int_equal(frame_size, cases[i].frame_size);
    }
    vmprof_native_info info;
    assert_int_equal(vmprof_resolve_address((void *)(BASE + 39), &info), VMPROF_OK);
    assert_string_equal(info.name, "f");
    assert_int_equal(info.line, 5);
    assert_int_equal(vmprof_jit_remove((void *)BASE), VMPROF_OK);
    assert_int_equal(vmprof_resolve_address((void *)(BASE + 39), &info), VMPROF_INVALID);
}

static void refuses_bad_input(void **state) {
    (void)state;
    vmprof_code f = codes[0];
    void *at = (void *)BASE;
    vmprof_jit_span deep[VMPROF_MAX_INLINING + 1];
    for (size_t i = 0; i < VP_COUNT(deep); i++)
        deep[i] = (vmprof_jit_span){0, 8, f};
    const struct {
        vmprof_jit_code block;
        const char *complaint;
    } cases[] = {
        {{NULL, 8, f}, "needs an address"},
        {{at, 0, f}, "size"},
        {{at, SIZE_MAX, f}, "size"},
        {{(void *)(UINTPTR_MAX - 3), 8, f}, "size"},
        {{at, 8, 0}, "not registered"},
        {{at, 8, f, NULL, 1}, "null"},
        {{at, 8, f, NULL, 0, NULL, 1}, "null"},
        {{at, 8, f, deep, VP_COUNT(deep)}, "nested"},
        {{at, 8, f, (vmprof_jit_span[]){{0, 9, f}}, 1}, "not inside"},
        {{at, 8, f, (vmprof_jit_span[]){{0, 8, 0}}, 1}, "not registered"},
        {{at, 8, f, (vmprof_jit_span[]){{4, 8, f}, {0, 4, f}}, 2}, "before"},
        {{at, 8, f, (vmprof_jit_span[]){{0, 4, f}, {2, 6, f}}, 2}, "partly"},
        {{at, 8, f, NULL, 0, (vmprof_jit_rule[]){{0, 12}}, 1}, "whole words"},
        {{at, 8, f, NULL, 0, (vmprof_jit_rule[]){{1, 8}}, 1}, "misplaced"},
        {{at, 8, f, NULL, 0, (vmprof_jit_rule[]){{0, 8}, {4, 8}, {2, 8}}, 3}, "misplaced"},
    };
    for (size_t i = 0; i < VP_COUNT(cases); i++) {
        assert_int_equal(vmprof_jit_add(&cases[i].block), VMPROF_INVALID);
        assert_non_null(strstr(vmprof_error(), cases[i].complaint));
        assert_int_equal(code_at(BASE), 0);
    }
    assert_int_equal(vmprof_jit_add(NULL), VMPROF_INVALID);
    assert_int_equal(add(BASE, 8, f), VMPROF_OK);
    assert_int_equal(vmprof_jit_remove((void *)(BASE + 1)), VMPROF_INVALID);
    assert_int_equal(vmprof_jit_remove(at), VMPROF_OK);
    assert_int_equal(vmprof_jit_remove(at), VMPROF_INVALID);
}

enum { SLOTS = 64, SLOT_SIZE = 100 };
static atomic_bool finished;

static void *replace_odd_slots(void *unused) {
    uint64_t seed = 2;
    for (int step = 0; step < 200000; step++) {
        size_t slot = random_below(&seed, SLOTS) | 1;
        if (vmprof_jit_remove((void *)(BASE + slot * SLOT_SIZE)) != VMPROF_OK ||
            add(BASE + slot * SLOT_SIZE, SLOT_SIZE, codes[slot]) != VMPROF_OK)
            abort();
    }
    atomic_store(&finished, true);
    return unused;
}

static void finds_a_block_while_its_neighbours_change(void **state) {
    (void)state;
    for (size_t slot = 0; slot < SLOTS; slot++)
        assert_int_equal(add(BASE + slot * SLOT_SIZE, SLOT_SIZE, codes[slot]), VMPROF_OK);
    vp_vm_recording(true);
    pthread_t thread;
    pthread_create(&thread, NULL, replace_odd_slots, NULL);
    do {
        for (size_t at = 0; at < SLOTS * SLOT_SIZE; at += 7) {
            vmprof_code found = code_at(BASE + at);
            if (found || at / SLOT_SIZE % 2 == 0)
                assert_int_equal(found, codes[at / SLOT_SIZE]);
        }
        vp_vm_reclaim();
    } while (!atomic_load(&finished));
    pthread_join(thread, NULL);
    vp_vm_recording(false);
    for (size_t slot = 0; slot < SLOTS; slot++)
        assert_int_equal(vmprof_jit_remove((void *)(BASE + slot * SLOT_SIZE)), VMPROF_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_plain_array),
        cmocka_unit_test(gives_inline_chains_and_frame_sizes),
        cmocka_unit_test(refuses_bad_input),
        cmocka_unit_test(finds_a_block_while_its_neighbours_change),
    };
    return cmocka_run_group_tests(tests, register_codes, NULL);
}
