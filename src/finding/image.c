/* Cuts code objects out of the files and the memory that hold them. */
#include "finding/image.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "isa/elf.h"

struct extent {
    int file;
    uint64_t offset, size;
};

static char *decode_path(const char *text, size_t length)
{
    char *path = mg_text_format("%.*s", (int)length, text), *end = path;
    for (const char *rest = path; *rest; rest++) {
        bool is_escape = rest[0] == '%' && rest[1] && rest[2];
        *end++ = is_escape ? (char)strtol((char[]){rest[1], rest[2], '\0'}, NULL, 16) : *rest;
        rest += is_escape ? 2 : 0;
    }
    *end = '\0';
    return path;
}

static uint64_t parameter(const char *parameters, const char *name)
{
    const char *found = strstr(parameters, name);
    return found ? strtoull(found + strlen(name), NULL, 0) : 0;
}

/* file://PATH#offset=N&size=N, memory://PID#offset=N&size=N, or a plain path. */
static struct extent locate(pid_t pid, const char *name)
{
    bool in_file = mg_text_starts_with(name, "file://"), in_memory = mg_text_starts_with(name, "memory://");
    const char *parameters = in_file || in_memory ? name + strcspn(name, "#?") : "";
    const char *start = name + (in_file ? strlen("file://") : 0);
    MG_AUTO_FREE char *path = in_memory ? mg_text_format("/proc/%d/mem", pid)
                              : in_file ? decode_path(start, (size_t)(parameters - start))
                                        : mg_text_format("%s", name);
    struct extent extent = {open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), parameter(parameters, "offset="),
                            parameter(parameters, "size=")};
    struct stat status;
    if (!extent.size && extent.file >= 0 && fstat(extent.file, &status) == 0)
        extent.size = (uint64_t)status.st_size;
    return extent;
}

static bool copy_part(struct extent extent, uint8_t *copy, uint64_t offset, uint64_t size)
{
    if (offset > extent.size || size > extent.size - offset)
        return false;
    for (ssize_t length; size; offset += (uint64_t)length, size -= (uint64_t)length)
        if ((length = pread(extent.file, copy + offset, size, (off_t)(extent.offset + offset))) <= 0)
            return false;
    return true;
}

/* Copies only the headers, since a library's code may be hundreds of megabytes. */
static bool has_lines(struct extent extent, uint8_t *copy)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)copy;
    struct mg_elf elf;
    struct mg_elf_section section;
    return copy_part(extent, copy, 0, sizeof *header) &&
           copy_part(extent, copy, header->e_shoff, (uint64_t)header->e_shnum * sizeof(Elf64_Shdr)) &&
           mg_isa_open_elf(&elf, copy, extent.size, &(struct mg_error){0}) &&
           mg_isa_elf_section(&elf, header->e_shstrndx, &section) &&
           copy_part(extent, copy, section.header.sh_offset, section.size) &&
           mg_isa_elf_section_named(&elf, ".debug_line", &section);
}

int mg_image_open_with_lines(pid_t pid, const char *name)
{
    struct extent extent = locate(pid, name);
    if (extent.file < 0)
        return -1;
    int file = memfd_create("morgana-code", MFD_CLOEXEC);
    uint8_t *copy = ftruncate(file, (off_t)extent.size) == 0
                        ? mmap(NULL, extent.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                        : MAP_FAILED;
    bool is_whole_file = !extent.offset && name[0] == '/';
    bool is_useful = copy != MAP_FAILED && has_lines(extent, copy) &&
                     (is_whole_file || copy_part(extent, copy, 0, extent.size));
    if (copy != MAP_FAILED)
        munmap(copy, extent.size);
    int kept = !is_useful ? -1 : is_whole_file ? extent.file : file;
    if (file != kept)
        close(file);
    if (extent.file != kept)
        close(extent.file);
    return kept;
}
