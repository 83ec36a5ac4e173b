/* Walks run on another thread here, so the interpreter cannot be asked for "this" thread's state.
 * The place where it keeps that is found once, by looking for the importing thread's own. */
#include "cpython/capture/system.h"

#include <windows.h>

#include "cpython/capture/objects.h"

/* Offsets in a TEB, which have been the same in every Windows for x86-64. */
enum { MODULES_STORAGE = 0x58, SLOTS = 0x1480, MORE_SLOTS = 0x1780, MORE_SLOT_COUNT = 1024 };

/* From a TEB to the state: each step adds an offset and reads a pointer. */
static size_t steps[3], step_count;

static bool find_among(void *const *words, size_t count, const void *state, size_t depth) {
    for (size_t i = 0; words && i < count; i++)
        if (words[i] == state) {
            steps[depth] += i * sizeof *words;
            step_count = depth + 1;
            return true;
        }
    steps[depth] = 0;
    return false;
}

/* Up to 3.14 it is in a slot from TlsAlloc(), and from then on in a thread-local variable. */
static void find_own_state(const IMAGE_TLS_DIRECTORY *variables) {
    const char *teb = (const char *)NtCurrentTeb();
    /* Meanwhile, the variable for the state that is attached does not hold it too. */
    PyThreadState *attached = PyEval_SaveThread();
    const void *state = PyGILState_GetThisThreadState();
    steps[0] = SLOTS;
    bool found = find_among((void *const *)(teb + SLOTS), TLS_MINIMUM_AVAILABLE, state, 0);
    if (!found) {
        steps[0] = MORE_SLOTS;
        found = find_among(*(void **const *)(teb + MORE_SLOTS), MORE_SLOT_COUNT, state, 1);
    }
    if (!found && variables) {
        ULONG module = *(const ULONG *)variables->AddressOfIndex;
        size_t size = variables->EndAddressOfRawData - variables->StartAddressOfRawData;
        steps[0] = MODULES_STORAGE;
        steps[1] = module * sizeof(void *);
        find_among((*(void ***const *)(teb + MODULES_STORAGE))[module], size / sizeof(void *),
                   state, 2);
    }
    PyEval_RestoreThread(attached);
    if (!step_count)
        vmprof_add_caveat(
            "This Python's threads could not be found, so it has only native frames.");
}

void vp_python_find_segments(vp_segments *segments) {
    HMODULE module;
    if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)&PyCode_Type, &module))
        return;
    uintptr_t base = (uintptr_t)module;
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    const IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    for (int i = 0; i < headers->FileHeader.NumberOfSections && i < VP_SEGMENTS; i++, section++) {
        uintptr_t low = base + section->VirtualAddress;
        vp_range range = {low, low + Py_MIN(section->Misc.VirtualSize, section->SizeOfRawData)};
        if (section->Characteristics & IMAGE_SCN_MEM_READ)
            segments->readable[i] = range;
        if (section->Characteristics & IMAGE_SCN_MEM_WRITE)
            segments->writable[i] = range;
        if (section->Characteristics & IMAGE_SCN_MEM_EXECUTE)
            segments->executable[i] = range;
    }
    DWORD storage = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_TLS].VirtualAddress;
    find_own_state(storage ? (const IMAGE_TLS_DIRECTORY *)(base + storage) : NULL);
}

const PyThreadState *vp_python_own_state(vmprof_walk *walk) {
    const char *place = step_count ? vmprof_walk_teb(walk) : NULL;
    for (size_t i = 0; place && i < step_count; i++)
        place = *(const char *const *)(place + steps[i]);
    return (const PyThreadState *)place;
}

/* The system knows it by a handle. From 3.13 on, that is on the waiter's stack, followed by the
 * waiter's links in a ring. */
const void *vp_python_find_semaphore(vmprof_walk *walk) {
    enum { HANDLE_WORD, NEXT_WORD, PREVIOUS_WORD, WORDS };
    for (const uintptr_t *words = (const uintptr_t *)walk->stack_low;
         (uintptr_t)(words + WORDS) <= walk->stack_high; words++)
        if (words[HANDLE_WORD] == walk->wait_address &&
            vp_pointer_at(walk, (void *const *)words[NEXT_WORD] + 1) == &words[NEXT_WORD])
            return words;
    return NULL;
}
