#include "recorder/hooks/imports.h"

#include <dlfcn.h>
#include <grp.h>
#include <link.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/map.h"
#include "platform/extent.h"
#include "platform/linux/kernel.h"

#define LINKED(result, name, ...) name,
vp_libc_functions vp_libc = {VP_HOOKED_FUNCTIONS(LINKED)};

typedef struct {
    const char *name;
    void *hook, **original;
} hook;

#define ROW(result, name, ...) {#name, (void *)vp_hook_##name, (void **)&vp_libc.name},
static const hook hooks[] = {VP_HOOKED_FUNCTIONS(ROW) VP_HOOKED_IF_THERE(ROW){
                                 "fopen64", (void *)vp_hook_fopen, (void **)&vp_libc.fopen},
                             {"_Exit", (void *)vp_hook__exit, (void **)&vp_libc._exit}};

static struct {
    vp_map done; /* by the address of the module's program headers */
    unsigned long long loads, unloads;
    bool unfinished, hooking, first_pass;
} state;

typedef struct {
    uintptr_t bias, low, high;
    uintptr_t sealed_low, sealed_high; /* read-only once the loader has finished with it */
    const Elf64_Dyn *dynamic;
} module;

/* The first that a library has, as the loader would bind a call to it; or NULL. */
static void *definition_of(const char *name) {
    struct link_map *next = NULL;
    void *program = dlopen(NULL, RTLD_LAZY);
    if (program)
        dlinfo(program, RTLD_DI_LINKMAP, (void *)&next);
    while (next && (next = next->l_next)) {
        void *library = dlopen(next->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *function = library ? dlsym(library, name) : NULL;
        if (library)
            vp_libc.dlclose(library);
        if (function && !strcmp(vp_extent_around((uintptr_t)function).path, next->l_name))
            return function;
    }
    return NULL;
}

/* Where an executable that is not position-independent takes a function's address, everyone is
 * given its stub instead, which leads through the very import that we change. Only such an
 * executable lies at low addresses. */
void vp_imports_prepare(void) {
    for (size_t i = 0; i < VP_COUNT(hooks); i++) {
        void **original = hooks[i].original;
        if (!*original)
            *original = dlsym(RTLD_DEFAULT, hooks[i].name);
        bool is_stub = *original && (uintptr_t)*original < UINT32_MAX;
        void *function = is_stub ? definition_of(hooks[i].name) : NULL;
        if (function)
            *original = function;
    }
    dlerror(); /* the program must not find our failure there */
}

static module describe(const struct dl_phdr_info *info) {
    uintptr_t page = (uintptr_t)getpagesize();
    module found = {.bias = info->dlpi_addr, .low = UINTPTR_MAX};
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = found.bias + part->p_vaddr, end = start + part->p_memsz;
        if (part->p_type == PT_LOAD) {
            found.low = VP_MIN(found.low, start);
            found.high = VP_MAX(found.high, end);
        } else if (part->p_type == PT_DYNAMIC) {
            found.dynamic = (const Elf64_Dyn *)start;
        } else if (part->p_type == PT_GNU_RELRO) {
            found.sealed_low = start - start % page;
            found.sealed_high = end - end % page;
        }
    }
    return found;
}

static uintptr_t dynamic_value(const module *from, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = from->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* Some loaders relocate these entries in place, and some do not. */
static const void *dynamic_address(const module *from, Elf64_Sxword tag) {
    uintptr_t value = dynamic_value(from, tag);
    return (const void *)(value && value < from->low ? value + from->bias : value);
}

static bool is_writable(uintptr_t address) {
    int unused;
    return syscall(SYS_futex, &unused, VP_FUTEX_WAKE_OP, 0, 0, address, VP_FUTEX_ADD_ZERO) >= 0;
}

static void store(const module *in, uintptr_t slot, void *value) {
    size_t page = (size_t)getpagesize();
    void *start = (void *)(slot - slot % page);
    bool sealed = slot >= in->sealed_low && slot < in->sealed_high;
    if (sealed ? mprotect(start, page, PROT_READ | PROT_WRITE) : !is_writable(slot))
        return;
    atomic_store((_Atomic(void *) *)slot, value);
    if (sealed)
        mprotect(start, page, PROT_READ);
}

static void change_import(const module *in, uintptr_t slot, const hook *row) {
    void *now = atomic_load((_Atomic(void *) *)slot);
    bool unbound = (uintptr_t)now >= in->low && (uintptr_t)now < in->high && now != row->hook;
    /* Any other value is someone else's hook, which stays. */
    if (state.hooking && *row->original && (now == *row->original || unbound))
        store(in, slot, row->hook);
    else if (!state.hooking && now == row->hook)
        store(in, slot, *row->original);
}

static void change_imports(const module *in, const Elf64_Rela *first, size_t from, size_t size) {
    const Elf64_Sym *symbols = dynamic_address(in, DT_SYMTAB);
    const char *names = dynamic_address(in, DT_STRTAB);
    if (!first || !symbols || !names)
        return;
    for (size_t index = from; index < size / sizeof *first; index++) {
        const Elf64_Rela *import = &first[index];
        unsigned type = ELF64_R_TYPE(import->r_info);
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
            type != R_AARCH64_JUMP_SLOT && type != R_AARCH64_GLOB_DAT)
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(import->r_info)];
        if (symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = names + symbol->st_name;
        for (size_t i = 0; i < VP_COUNT(hooks); i++)
            if (name[0] == hooks[i].name[0] && !strcmp(name, hooks[i].name))
                change_import(in, in->bias + import->r_offset, &hooks[i]);
    }
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *is_first) {
    (void)size;
    if (*(bool *)is_first) {
        *(bool *)is_first = false;
        if (info->dlpi_subs != state.unloads)
            vp_map_free(&state.done);
        else if (info->dlpi_adds == state.loads && !state.unfinished)
            return 1;
        state.loads = info->dlpi_adds;
        state.unloads = info->dlpi_subs;
        state.unfinished = false;
    }
    if (vp_map_get(&state.done, (uintptr_t)info->dlpi_phdr))
        return 0;
    module found = describe(info);
    /* A module is listed before it is relocated, and sealed after. One with nothing to seal gives
     * no such sign, so it is changed only if it was there before us. */
    bool has_seal = found.sealed_low < found.sealed_high;
    if (has_seal && is_writable(found.sealed_low)) {
        state.unfinished = true;
        return 0;
    }
    if (found.dynamic && (has_seal || state.first_pass || !state.hooking)) {
        change_imports(&found, dynamic_address(&found, DT_JMPREL), 0,
                       dynamic_value(&found, DT_PLTRELSZ));
        change_imports(&found, dynamic_address(&found, DT_RELA),
                       dynamic_value(&found, DT_RELACOUNT), dynamic_value(&found, DT_RELASZ));
    }
    vp_map_put(&state.done, (uintptr_t)info->dlpi_phdr, true);
    return 0;
}

static void visit_modules(bool hooking) {
    state.first_pass = hooking != state.hooking;
    if (state.first_pass) {
        vp_map_free(&state.done);
        state.unfinished = true;
    }
    state.hooking = hooking;
    bool is_first = true;
    dl_iterate_phdr(visit_module, &is_first);
}

void vp_imports_hook(void) {
    visit_modules(true);
}

void vp_imports_unhook(void) {
    visit_modules(false);
}
