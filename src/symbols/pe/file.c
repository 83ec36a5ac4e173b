#include "symbols/pe/file.h"

#include <string.h>

#include "platform/files.h"

const void *vp_pe_bytes(const vp_pe_file *file, uint64_t offset, uint64_t size) {
    return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

const void *vp_pe_at(const vp_pe_file *file, uint32_t address, uint64_t size) {
    for (size_t i = 0; i < file->headers->FileHeader.NumberOfSections; i++) {
        const IMAGE_SECTION_HEADER *section = &file->sections[i];
        uint64_t offset = address - section->VirtualAddress;
        if (address >= section->VirtualAddress && offset + size <= section->SizeOfRawData)
            return vp_pe_bytes(file, section->PointerToRawData + offset, size);
    }
    return NULL;
}

static bool read_headers(vp_pe_file *file, const char *wanted_id) {
    const IMAGE_DOS_HEADER *stub = vp_pe_bytes(file, 0, sizeof *stub);
    file->headers = stub ? vp_pe_bytes(file, (DWORD)stub->e_lfanew, sizeof *file->headers) : NULL;
    if (!file->headers)
        return false;
    const uint8_t *sections = (const uint8_t *)IMAGE_FIRST_SECTION(file->headers);
    file->sections =
        vp_pe_bytes(file, (uint64_t)(sections - file->bytes),
                    file->headers->FileHeader.NumberOfSections * sizeof *file->sections);
    char id[VP_BUILD_ID_SIZE];
    vp_build_id(file->headers, id);
    return file->sections && !strcmp(id, wanted_id);
}

bool vp_pe_open(vp_pe_file *file, const vp_module *module) {
    HANDLE opened = vp_open_file(module->path, GENERIC_READ, OPEN_EXISTING);
    if (!opened)
        return false;
    LARGE_INTEGER size = {0};
    HANDLE mapping = CreateFileMappingW(opened, NULL, PAGE_READONLY, 0, 0, NULL);
    GetFileSizeEx(opened, &size);
    CloseHandle(opened);
    if (!mapping)
        return false;
    *file = (vp_pe_file){MapViewOfFile(mapping, FILE_MAP_READ, 0, 0, 0), (uint64_t)size.QuadPart};
    CloseHandle(mapping);
    if (file->bytes && read_headers(file, module->build_id))
        return true;
    vp_pe_close(file);
    return false;
}

void vp_pe_close(vp_pe_file *file) {
    if (file->bytes)
        UnmapViewOfFile(file->bytes);
}

bool vp_pe_has_debug_file(const char *path) {
    char beside[VP_MAX_NAME];
    const char *dot = strrchr(path, '.');
    snprintf(beside, sizeof beside, "%.*s.pdb", dot ? (int)(dot - path) : 0, path);
    return dot && vp_file_size(beside);
}
