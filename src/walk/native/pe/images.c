/* Follows the loader, which tells of each DLL after mapping it and before unmapping it. */
#include "walk/native/pe/images.h"

#include <psapi.h>
#include <stdlib.h>
#include <string.h>

#include "platform/extent.h"
#include "walk/native/pe/format.h"

enum { MOST_IMAGES = 1 << 14, GRANULE = 1 << 16, HINTS = 1 << 12 };

static vp_image *images[MOST_IMAGES]; /* by number, from 1; never freed */
static atomic_uint image_count, readers;
static atomic_ushort hints[HINTS]; /* the image last found in a granule of addresses */
static SRWLOCK adding = SRWLOCK_INIT;

void vp_images_enter(void) {
    atomic_fetch_add(&readers, 1);
}

void vp_images_leave(void) {
    atomic_fetch_sub(&readers, 1);
}

static bool holds(uint32_t number, uintptr_t address) {
    const vp_image *image = images[number];
    return image && address - image->file.bias < image->size && atomic_load(&image->loaded);
}

const vp_image *vp_images_find(uintptr_t address, vp_place *place) {
    atomic_ushort *hint = &hints[address / GRANULE % HINTS];
    uint32_t number = atomic_load(hint);
    if (!holds(number, address)) {
        for (number = atomic_load(&image_count); number && !holds(number, address);)
            number--;
        if (!number)
            return NULL;
        atomic_store(hint, (unsigned short)number);
    }
    *place = (vp_place){number, (uint32_t)(address - images[number]->file.bias)};
    return images[number];
}

bool vp_modules_find(uintptr_t address, vp_place *place) {
    return vp_images_find(address, place);
}

/* No other process is read on this system. */
bool vp_modules_find_in(vp_memory_reader *memory, uintptr_t address, vp_place *place) {
    (void)memory;
    return vp_modules_find(address, place);
}

const vp_loaded_module *vp_modules_get(uint32_t module) {
    return &images[module]->file;
}

vp_extent vp_extent_around(uintptr_t address) {
    vp_place place;
    vp_modules_refresh();
    const vp_image *image = vp_images_find(address, &place);
    return image ? (vp_extent){image->file.bias, image->file.bias + image->size, image->file.path}
                 : (vp_extent){address, address, ""};
}

static vp_image *find_same(const vp_loaded_module *file) {
    for (uint32_t number = atomic_load(&image_count); number; number--) {
        const vp_loaded_module *other = &images[number]->file;
        if (other->bias == file->bias && !strcmp(other->path, file->path) &&
            !strcmp(other->build_id, file->build_id))
            return images[number];
    }
    return NULL;
}

static vp_image *add_new(const vp_loaded_module *file) {
    uint32_t number = atomic_load(&image_count) + 1;
    size_t path_size = strlen(file->path) + 1;
    vp_image *image =
        number < MOST_IMAGES ? calloc(1, sizeof *image + VP_BUILD_ID_SIZE + path_size) : NULL;
    if (!image)
        return NULL;
    char *texts = (char *)(image + 1);
    image->file = (vp_loaded_module){memcpy(texts + VP_BUILD_ID_SIZE, file->path, path_size),
                                     memcpy(texts, file->build_id, VP_BUILD_ID_SIZE), file->bias};
    images[number] = image;
    atomic_store(&image_count, number);
    return image;
}

static void note_loaded(const char *base, const wchar_t *wide_path) {
    const IMAGE_NT_HEADERS *headers = (void *)(base + ((const IMAGE_DOS_HEADER *)base)->e_lfanew);
    if (headers->FileHeader.Machine != IMAGE_FILE_MACHINE_AMD64)
        return;
    char path[VP_MAX_NAME], id[VP_BUILD_ID_SIZE];
    vp_narrow(path, sizeof path, wide_path);
    /* The system's own go by whichever case their first importer wrote. */
    char *name = strrchr(path, '\\');
    if (name && name - path >= 8 && !_strnicmp(name - 8, "system32", 8))
        _strlwr(name);
    vp_build_id(headers, id);
    vp_loaded_module file = {path, id, (uintptr_t)base};
    IMAGE_DATA_DIRECTORY table =
        headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXCEPTION];
    AcquireSRWLockExclusive(&adding);
    vp_image *image = find_same(&file);
    if (image || (image = add_new(&file))) {
        image->size = headers->OptionalHeader.SizeOfImage;
        image->functions = (const RUNTIME_FUNCTION *)(base + table.VirtualAddress);
        image->function_count = (uint64_t)table.VirtualAddress + table.Size <= image->size
                                    ? table.Size / sizeof *image->functions
                                    : 0;
        atomic_store(&image->loaded, true);
    }
    ReleaseSRWLockExclusive(&adding);
}

static void note_unloading(uintptr_t base) {
    vp_place place;
    if (!vp_images_find(base, &place))
        return;
    atomic_store(&images[place.module]->loaded, false);
    while (atomic_load(&readers))
        Sleep(0);
}

typedef struct {
    ULONG flags;
    const struct {
        USHORT size, capacity;
        const wchar_t *text;
    } *path, *name;
    const char *base;
} loader_event;

typedef void CALLBACK loader_callback(ULONG reason, const loader_event *event, void *context);

static void CALLBACK on_loader_event(ULONG reason, const loader_event *event, void *unused) {
    enum { LOADED = 1 };
    (void)unused;
    if (reason != LOADED) {
        note_unloading((uintptr_t)event->base);
        return;
    }
    vp_wide path;
    lstrcpynW(path.text, event->path->text, VP_MIN(event->path->size / 2 + 1, VP_MAX_NAME));
    note_loaded(event->base, path.text);
}

static void note_all_loaded(void) {
    static HMODULE listed[MOST_IMAGES / 4];
    DWORD size = 0;
    /* It fails if the list changes under it. */
    for (int tries = 0;
         tries < 100 && !EnumProcessModules(GetCurrentProcess(), listed, sizeof listed, &size);)
        tries++;
    for (size_t i = 0; i < VP_MIN(size / sizeof(HMODULE), VP_COUNT(listed)); i++) {
        HMODULE kept;
        vp_wide path;
        if (!GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, (LPCWSTR)listed[i], &kept))
            continue;
        if (GetModuleFileNameW(kept, path.text, VP_COUNT(path.text)))
            note_loaded((const char *)kept, path.text);
        FreeLibrary(kept);
    }
}

static BOOL CALLBACK follow_loader(INIT_ONCE *once, void *parameter, void **result) {
    typedef LONG NTAPI register_function(ULONG, loader_callback *, void *, void **);
    (void)once, (void)parameter, (void)result;
    register_function *listen =
        (register_function *)vp_system_function(L"ntdll.dll", "LdrRegisterDllNotification");
    void *cookie;
    /* Unless we hear of their unloading, no image may be read. */
    if (vp_stay_loaded() && listen && !listen(0, on_loader_event, NULL, &cookie))
        note_all_loaded();
    return TRUE;
}

void vp_modules_refresh(void) {
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, follow_loader, NULL, NULL);
}
