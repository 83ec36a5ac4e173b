/* The modules of this process on Windows. */
#include "walk/image.h"

#include "base/compiler.h"
#include "platform/windows/win32.h"

#include <psapi.h>

uintptr_t vp_loaded_image_symbol(const vp_loaded_image *image, vp_memory_reader *memory,
                                 const char *name) {
    (void)memory;
    /* python3.dll only forwards its symbols to the interpreter's own library. */
    uintptr_t address = (uintptr_t)GetProcAddress((HMODULE)image->bias, name);
    return address >= image->low && address < image->high ? address : 0;
}

static void describe(HMODULE module, vp_loaded_image *image) {
    uintptr_t base = (uintptr_t)module;
    const IMAGE_NT_HEADERS *headers =
        (const void *)(base + (uintptr_t)((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    const IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
    *image = (vp_loaded_image){.path = "", .bias = base};
    for (int i = 0; i < headers->FileHeader.NumberOfSections; i++, section++) {
        uintptr_t low = base + section->VirtualAddress, size = section->Misc.VirtualSize;
        if (section->Characteristics & IMAGE_SCN_MEM_READ)
            vp_loaded_image_add_segment(
                image, (vp_segment){low, low + size, low + VP_MIN(size, section->SizeOfRawData),
                                    section->Characteristics & IMAGE_SCN_MEM_WRITE,
                                    section->Characteristics & IMAGE_SCN_MEM_EXECUTE});
    }
}

/* A module that is wanted keeps the reference that is taken here, and so stays loaded. */
bool vp_next_own_image(vp_image_cursor *cursor,
                       bool (*wanted)(const vp_loaded_image *, vp_memory_reader *),
                       vp_own_image *found) {
    enum { MAX_MODULES = 1024, MAX_TRIES = 100 };
    HMODULE listed[MAX_MODULES];
    DWORD size = 0;
    /* It fails if the list changes under it. */
    for (int tries = 0; tries < MAX_TRIES &&
                        !EnumProcessModules(GetCurrentProcess(), listed, sizeof listed, &size);)
        tries++;
    size_t count = VP_MIN(size / sizeof(HMODULE), VP_COUNT(listed));
    for (size_t i = atomic_load(&cursor->progress); i < count; i++) {
        HMODULE kept;
        if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)listed[i], &kept))
            continue;
        *found = (vp_own_image){.is_resident = true};
        describe(kept, &found->image);
        if (wanted(&found->image, &VP_TRUSTING_READER)) {
            atomic_store(&cursor->progress, i + 1);
            return true;
        }
        FreeLibrary(kept);
    }
    /* Nothing counts unloads here, so the next scan begins anew. */
    atomic_store(&cursor->progress, 0);
    return false;
}
