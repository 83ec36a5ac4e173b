#include "symbols/elf/image.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compiler.h"
#include "base/map.h"
#include "platform/posix/descriptors.h"
#include "walk/image.h"

static uint64_t stamp_of(const struct stat *status) {
    uint64_t changed = (uint64_t)status->st_mtim.tv_sec * VP_SECOND + status->st_mtim.tv_nsec;
    return vp_hash(vp_hash(vp_hash(status->st_ino) ^ (uint64_t)status->st_size) ^ changed);
}

bool vp_image_is_unchanged(const vp_image *image) {
    struct stat status;
    return image->fd >= 0 && !fstat(image->fd, &status) && stamp_of(&status) == image->stamp;
}

bool vp_image_open(vp_image *image, const char *path) {
    struct stat status;
    *image = (vp_image){.fd = vp_open_regular_file(path)};
    if (image->fd < 0 || fstat(image->fd, &status) != 0) {
        vp_image_close(image);
        return false;
    }
    image->size = (uint64_t)status.st_size;
    image->stamp = stamp_of(&status);
    return true;
}

vp_image vp_image_in_memory(const void *bytes, size_t size) {
    return (vp_image){-1, bytes, size};
}

void vp_image_close(vp_image *image) {
    if (image->fd >= 0)
        close(image->fd);
    *image = (vp_image){.fd = -1};
}

bool vp_image_read(const vp_image *image, uint64_t offset, void *into, size_t size) {
    if (offset > image->size || size > image->size - offset)
        return false;
    if (!image->bytes)
        return pread(image->fd, into, size, (off_t)offset) == (ssize_t)size;
    memcpy(into, image->bytes + offset, size);
    return true;
}

bool vp_image_text(const vp_image *image, const vp_section *section, uint64_t offset, char *into,
                   size_t capacity) {
    /* Most names fit in one read of this size. */
    enum { BLOCK = 256 };
    size_t size = offset < section->size ? VP_MIN(capacity - 1, section->size - offset) : 0;
    into[size] = 0;
    for (size_t done = 0; done < size; done += BLOCK) {
        size_t part = VP_MIN(BLOCK, size - done);
        if (!vp_image_read(image, section->offset + offset + done, into + done, part))
            return false;
        if (memchr(into + done, 0, part))
            break;
    }
    return into[0] != 0;
}

static bool read_header(const vp_image *image, const Elf64_Ehdr *file, size_t number,
                        Elf64_Shdr *header) {
    return number < file->e_shnum &&
           vp_image_read(image, file->e_shoff + number * sizeof *header, header, sizeof *header);
}

static vp_section section_of(const vp_image *image, const Elf64_Shdr *header) {
    if (header->sh_type == SHT_NOBITS || header->sh_offset > image->size ||
        header->sh_size > image->size - header->sh_offset)
        return (vp_section){0};
    return (vp_section){header->sh_offset, header->sh_size, header->sh_addr, header->sh_entsize};
}

static vp_section *wanted_section(vp_layout *layout, const char *name) {
    const struct {
        const char *name;
        vp_section *section;
    } wanted[] = {{".plt", &layout->plts[0]},
                  {".plt.sec", &layout->plts[1]},
                  {".plt.got", &layout->plts[2]},
                  {".rela.plt", &layout->relocations[0]},
                  {".rela.dyn", &layout->relocations[1]},
                  {".gnu_debuglink", &layout->debug_link},
                  {".note.gnu.build-id", &layout->build_id}};
    for (size_t i = 0; i < VP_COUNT(wanted); i++)
        if (!strcmp(name, wanted[i].name))
            return wanted[i].section;
    return NULL;
}

bool vp_image_layout(const vp_image *image, vp_layout *layout) {
    Elf64_Ehdr file;
    Elf64_Shdr header, linked;
    *layout = (vp_layout){0};
    if (!vp_image_read(image, 0, &file, sizeof file) ||
        memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_header(image, &file, file.e_shstrndx, &header))
        return false;
    vp_section names = section_of(image, &header);
    for (size_t i = 1; read_header(image, &file, i, &header); i++) {
        vp_section section = section_of(image, &header);
        char name[32];
        if (!section.size || !vp_image_text(image, &names, header.sh_name, name, sizeof name))
            continue;
        vp_section *wanted = wanted_section(layout, name);
        if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
            if (read_header(image, &file, header.sh_link, &linked))
                *(header.sh_type == SHT_SYMTAB ? &layout->symtab : &layout->dynsym) =
                    (vp_symbol_section){section, section_of(image, &linked)};
        } else if (!strcmp(name, ".debug_line")) {
            layout->has_lines = true;
            layout->lines_compressed = header.sh_flags & VP_ELF_COMPRESSED;
        } else if (wanted) {
            *wanted = section;
        }
    }
    return true;
}

bool vp_image_has_build_id(const vp_image *image, const vp_layout *layout, const char *build_id) {
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t bytes[64];
    } note = {0};
    char text[2 * sizeof note.bytes + 1] = "";
    if (!vp_image_read(image, layout->build_id.offset, &note,
                       VP_MIN(sizeof note, layout->build_id.size)))
        return false;
    for (size_t i = 0; i < VP_MIN(note.header.n_descsz, sizeof note.bytes); i++)
        snprintf(text + 2 * i, 3, "%02x", note.bytes[i]);
    return text[0] && !strcmp(text, build_id);
}

bool vp_debug_file_open(const vp_image *module, const vp_layout *layout, const char *path,
                        const char *build_id, vp_image *debug, vp_layout *debug_layout,
                        char found[VP_LONGEST_PATH]) {
    static const struct {
        const char *root, *folder;
    } places[] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    char link[256];
    const char *slash = strrchr(path, '/');
    bool linked = slash && vp_image_text(module, &layout->debug_link, 0, link, sizeof link);
    if (strlen(build_id) < 3)
        return false;
    for (size_t i = linked ? 0 : VP_COUNT(places); i <= VP_COUNT(places); i++) {
        int length =
            i < VP_COUNT(places)
                ? snprintf(found, VP_LONGEST_PATH, "%s%.*s/%s%s", places[i].root,
                           (int)(slash - path), path, places[i].folder, link)
                : snprintf(found, VP_LONGEST_PATH, "/usr/lib/debug/.build-id/%.2s/%s.debug",
                           build_id, build_id + 2);
        if (length >= VP_LONGEST_PATH || !strcmp(found, path) || !vp_image_open(debug, found))
            continue;
        if (vp_image_layout(debug, debug_layout) &&
            vp_image_has_build_id(debug, debug_layout, build_id))
            return true;
        vp_image_close(debug);
    }
    return false;
}
