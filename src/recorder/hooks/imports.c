#include "recorder/hooks/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/map.h"
#include "platform/linux/kernel.h"
#include "recorder/hooks/blocking.h"
#include "walk/image.h"

vp_libc_functions vp_libc = {VP_HOOKED_FUNCTIONS(VP_LINKED)};

#define ROW(result, name, ...) {#name, (void *)vp_hook_##name, (void **)&vp_libc.name},
static const vp_hook basic_hooks[] = {{"_Exit", (void *)vp_hook__exit, (void **)&vp_libc._exit},
                                      VP_HOOKED_FUNCTIONS(ROW){0}};

static struct {
    const vp_hook *lists[6];
    /* The modules that are hooked, by a hash of the address of their program headers. One that is
     * pushed out is merely looked at again. */
    uintptr_t done[512];
    unsigned long long loads, unloads;
    atomic_bool unfinished;
    bool hooking, first_pass;
    /* While these are being taken out, there is a list that is not wanted. */
    const vp_hook *allocators;
    uintptr_t spared;
    bool wants_allocators;
} state;

typedef struct {
    uintptr_t bias, low, high;
    uintptr_t sealed_low, sealed_high; /* read-only once the loader has finished with it */
    bool unsealed;                     /* by us, for the moment */
    const Elf64_Dyn *dynamic;
} module;

typedef struct {
    const char *name;
    uintptr_t linked, address;
    bool past_program;
} definition;

/* The first that a library has, as the loader would bind a call to it. There is no search unless
 * the linked address is a stub: one in the program, which does not define the function. */
static int find_definition(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    definition *wanted = context;
    vp_loaded_image image;
    vp_memory_reader memory = {0};
    bool is_program = !wanted->past_program;
    wanted->past_program = true;
    if (!vp_loaded_image_from_elf(&image, &memory, info->dlpi_addr, (uintptr_t)info->dlpi_phdr,
                                  info->dlpi_phnum, ""))
        return 0;
    uintptr_t address = vp_loaded_image_symbol(&image, &memory, wanted->name);
    if (is_program)
        return address || !vp_loaded_image_segment(&image, wanted->linked);
    wanted->address = address;
    return address != 0;
}

/* glibc keeps its first condition variables, which are of another type, under an old version. */
static bool is_of_condition(const char *name) {
    return !strncmp(name, "pthread_cond_", strlen("pthread_cond_"));
}

/* The name of a clock's function also leads to the kernel's, which sets no errno, or to an IFUNC.
 */
static bool is_ambiguous(const char *name) {
    return is_of_condition(name) || !strcmp(name, "clock_gettime") || !strcmp(name, "gettimeofday");
}

/* Where an executable that is not position-independent takes a function's address, everyone is
 * given its stub instead, which leads through the very import that we change. Only such an
 * executable lies at low addresses. A function that we cannot be sure of is not hooked. */
static void look_past_stubs(const vp_hook *hooks) {
    for (const vp_hook *row = hooks; row->name; row++) {
        definition wanted = {row->name, (uintptr_t)*row->original};
        if (wanted.linked && wanted.linked < UINT32_MAX)
            dl_iterate_phdr(find_definition, &wanted);
        if (wanted.address)
            *row->original = is_ambiguous(row->name) ? NULL : (void *)wanted.address;
    }
}

bool vp_imports_add(const vp_hook *hooks) {
    size_t count = 0;
    for (; state.lists[count]; count++)
        if (state.lists[count] == hooks || count + 1 == VP_COUNT(state.lists))
            return false;
    look_past_stubs(hooks);
    state.lists[count] = hooks;
    state.hooking = false; /* so that every module is looked at again */
    return true;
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

static bool protect(const module *in, int protection) {
    return !mprotect((void *)in->sealed_low, in->sealed_high - in->sealed_low, protection);
}

static void store(module *in, uintptr_t slot, void *value) {
    bool sealed = slot >= in->sealed_low && slot < in->sealed_high;
    if (sealed && !in->unsealed)
        in->unsealed = protect(in, PROT_READ | PROT_WRITE);
    if (sealed ? in->unsealed : is_writable(slot))
        atomic_store((_Atomic(void *) *)slot, value);
}

/* The version that the module asks for in the symbol of this number, or "". */
static const char *needed_version(const module *in, size_t symbol) {
    const Elf64_Half *versions = dynamic_address(in, DT_VERSYM);
    const char *next = dynamic_address(in, DT_VERNEED);
    for (size_t files = versions ? dynamic_value(in, DT_VERNEEDNUM) : 0; next && files; files--) {
        const Elf64_Verneed *file = (const Elf64_Verneed *)next;
        const char *next_version = next + file->vn_aux;
        for (size_t count = file->vn_cnt; count; count--) {
            const Elf64_Vernaux *version = (const Elf64_Vernaux *)next_version;
            if (version->vna_other == versions[symbol])
                return (const char *)dynamic_address(in, DT_STRTAB) + version->vna_name;
            next_version += version->vna_next;
        }
        next += file->vn_next;
    }
    return "";
}

/* An import that the loader has yet to bind may mean another library's read() or connect(), or
 * an old version. */
static bool means_blocking_function(const module *in, size_t symbol, const char *name) {
    const char *version = needed_version(in, symbol);
    return !strncmp(version, "GLIBC_", strlen("GLIBC_")) &&
           !(is_of_condition(name) && !strcmp(version, "GLIBC_2.2.5"));
}

static void change_import(module *in, const Elf64_Rela *import, const vp_hook *list,
                          const vp_hook *row) {
    uintptr_t slot = in->bias + import->r_offset;
    void *now = atomic_load((_Atomic(void *) *)slot);
    bool unbound = (uintptr_t)now >= in->low && (uintptr_t)now < in->high && now != row->hook;
    if (unbound && list == vp_blocking_hooks)
        unbound = means_blocking_function(in, ELF64_R_SYM(import->r_info), row->name);
    /* Any other value is someone else's hook, which stays. */
    if (state.hooking && *row->original && (now == *row->original || unbound))
        store(in, slot, row->hook);
    else if (!state.hooking && now == row->hook)
        store(in, slot, *row->original);
}

typedef struct {
    uintptr_t bias;
    bool is_past_loader, is_past_module;
} rival_search;

static int find_rival(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    rival_search *search = context;
    vp_loaded_image image;
    vp_memory_reader memory = {0};
    search->is_past_module |= search->is_past_loader && info->dlpi_addr == search->bias;
    search->is_past_loader |= info->dlpi_addr == getauxval(AT_BASE);
    return search->is_past_module &&
           vp_loaded_image_from_elf(&image, &memory, info->dlpi_addr, (uintptr_t)info->dlpi_phdr,
                                    info->dlpi_phnum, "") &&
           vp_loaded_image_symbol(&image, &memory, "malloc");
}

/* A library that was loaded with RTLD_DEEPBIND prefers its own malloc, or that of a library that
 * came with it. The loader does not tell how it was loaded. */
static bool may_prefer_another_malloc(const module *in) {
    return dl_iterate_phdr(find_rival, &(rival_search){in->bias});
}

static void change_allocator(module *in, const Elf64_Rela *import, const Elf64_Sym *symbol,
                             const char *name) {
    const vp_hook *row = state.allocators;
    while (row->name && (name[0] != row->name[0] || strcmp(name, row->name) != 0))
        row++;
    uintptr_t slot = in->bias + import->r_offset;
    if (!row->name || !*row->original || slot % sizeof(void *) || !vp_memory_probe(slot))
        return;
    unsigned type = ELF64_R_TYPE(import->r_info);
    void *now = atomic_load((_Atomic(void *) *)slot);
    bool unbound = (type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT) &&
                   (uintptr_t)now >= in->low && (uintptr_t)now < in->high &&
                   (uintptr_t)now != in->bias + symbol->st_value;
    bool wanted = state.wants_allocators && state.spared - in->low >= in->high - in->low;
    if (wanted && (now == *row->original || (unbound && !may_prefer_another_malloc(in))))
        store(in, slot, row->hook);
    else if (!wanted && now == row->hook)
        store(in, slot, *row->original);
}

static void change_imports(module *in, const Elf64_Rela *first, size_t from, size_t size) {
    const Elf64_Sym *symbols = dynamic_address(in, DT_SYMTAB);
    const char *names = dynamic_address(in, DT_STRTAB);
    if (!first || !symbols || !names)
        return;
    for (size_t index = from; index < size / sizeof *first; index++) {
        const Elf64_Rela *import = &first[index];
        unsigned type = ELF64_R_TYPE(import->r_info);
        bool is_import = type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
                         type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
        if (!is_import && !(state.allocators && (type == R_X86_64_64 || type == R_AARCH64_ABS64)))
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(import->r_info)];
        const char *name = names + symbol->st_name;
        if (state.allocators && ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
            change_allocator(in, import, symbol, name);
        if (!is_import || symbol->st_shndx != SHN_UNDEF)
            continue;
        for (size_t list = 0; list < VP_COUNT(state.lists); list++)
            for (const vp_hook *row = state.lists[list]; row && row->name; row++)
                if (name[0] == row->name[0] && name[1] == row->name[1] && !strcmp(name, row->name))
                    change_import(in, import, state.lists[list], row);
    }
}

static int visit_module(struct dl_phdr_info *info, size_t size, void *is_first) {
    (void)size;
    if (*(bool *)is_first) {
        *(bool *)is_first = false;
        if (info->dlpi_subs != state.unloads)
            memset(state.done, 0, sizeof state.done);
        else if (info->dlpi_adds == state.loads && !state.unfinished)
            return 1;
        state.loads = info->dlpi_adds;
        state.unloads = info->dlpi_subs;
        state.unfinished = false;
    }
    uintptr_t *done = &state.done[vp_hash((uintptr_t)info->dlpi_phdr) % VP_COUNT(state.done)];
    if (*done == (uintptr_t)info->dlpi_phdr)
        return 0;
    module found = describe(info);
    /* A module is listed before it is relocated, and sealed after. One with nothing to seal gives
     * no such sign, so it is changed only if it was there before us. */
    bool has_seal = found.sealed_low < found.sealed_high;
    if (has_seal && is_writable(found.sealed_low)) {
        state.unfinished = true;
        return 0;
    }
    /* Our own calls need no hooks, unless we are part of the executable. */
    bool is_ours = *info->dlpi_name && (uintptr_t)&state - found.low < found.high - found.low;
    if (found.dynamic && !is_ours && (has_seal || state.first_pass || !state.hooking)) {
        change_imports(&found, dynamic_address(&found, DT_JMPREL), 0,
                       dynamic_value(&found, DT_PLTRELSZ));
        change_imports(&found, dynamic_address(&found, DT_RELA),
                       dynamic_value(&found, DT_RELACOUNT), dynamic_value(&found, DT_RELASZ));
    }
    if (found.unsealed)
        protect(&found, PROT_READ);
    *done = (uintptr_t)info->dlpi_phdr;
    return 0;
}

static void visit_modules(bool hooking) {
    state.first_pass = hooking != state.hooking;
    if (state.first_pass) {
        memset(state.done, 0, sizeof state.done);
        state.unfinished = true;
    }
    state.hooking = hooking;
    bool is_first = true;
    dl_iterate_phdr(visit_module, &is_first);
}

bool vp_imports_are_unfinished(void) {
    return state.unfinished;
}

void vp_imports_hook(void) {
    vp_imports_add(basic_hooks);
    vp_imports_add(vp_blocking_hooks);
    visit_modules(true);
}

void vp_imports_unhook(void) {
    visit_modules(false);
}

static void visit_modules_anew(void) {
    state.hooking = false;
    visit_modules(true);
}

void vp_imports_hook_allocators(const vp_hook *hooks, uintptr_t spared) {
    state.allocators = hooks;
    state.spared = spared;
    state.wants_allocators = true;
    visit_modules_anew();
}

void vp_imports_unhook_allocators(void) {
    state.wants_allocators = false;
    visit_modules_anew();
    state.allocators = NULL;
}
