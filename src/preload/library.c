/* Looks into the program's libraries. */
#include "preload/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "isa/elf.h"

const char *mg_library_path(const void *address)
{
    Dl_info info;
    struct link_map *library;
    if (!dladdr1(address, &info, (void **)&library, RTLD_DL_LINKMAP))
        return NULL;
    return library->l_name[0] ? library->l_name : "/proc/self/exe";
}

/* It reads the file, since only that says which part of a segment is not gigabytes of GPU code. */
bool mg_library_mentions(const void *address, const char *text)
{
    const char *path = mg_library_path(address);
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED)
        return false;

    struct mg_elf elf;
    struct mg_elf_section constants;
    bool found = mg_isa_open_elf(&elf, image, size, &(struct mg_error){0}) &&
                 mg_isa_elf_section_named(&elf, ".rodata", &constants) && constants.bytes &&
                 memmem(constants.bytes, constants.size, text, strlen(text));
    munmap(image, size);
    return found;
}
