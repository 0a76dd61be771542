/* Looks into the program's libraries. */
#include "preload/library.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/log.h"
#include "isa/elf.h"

struct search {
    uintptr_t address;
    struct mg_library_place *place;
};

static int search_library(struct dl_phdr_info *library, size_t size, void *argument)
{
    (void)size;
    const struct search *search = argument;
    for (const Elf64_Phdr *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        uint64_t within = search->address - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type != PT_LOAD || within >= segment->p_filesz)
            continue;
        bool is_program = !library->dlpi_name[0];
        *search->place = (struct mg_library_place){
            .path = is_program ? "/proc/self/exe" : library->dlpi_name,
            .is_program = is_program,
            .base = (uintptr_t)library->dlpi_phdr,
            .offset = segment->p_offset + within,
            .available = segment->p_filesz - within,
        };
        return true;
    }
    return false;
}

bool mg_library_find(const void *address, struct mg_library_place *place)
{
    return dl_iterate_phdr(search_library, &(struct search){(uintptr_t)address, place});
}

/* It reads the file, since only that says which part of a segment is not gigabytes of GPU code. */
bool mg_library_is_in_hip(const void *address)
{
    struct mg_library_place place;
    return mg_library_find(address, &place) && strstr(place.path, MG_LIBRARY_HIP);
}

bool mg_library_mentions(const struct mg_library_place *place, const char *text)
{
    MG_AUTO_UNMAP_ELF struct mg_elf elf;
    return mg_isa_map_elf(&elf, place->path, &(struct mg_error){0}) && mg_isa_elf_mentions(&elf, text);
}

/* The library that has the function is kept loaded, so that its address can be remembered. */
static void *find_in(const char *library, const char *function)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    void *found = handle ? dlsym(handle, function) : NULL;
    Dl_info home;
    if (found && dladdr(found, &home))
        dlopen(home.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle)
        dlclose(handle);
    return found;
}

static int complete_path(struct dl_phdr_info *library, size_t size, void *name)
{
    (void)size;
    if (!strstr(library->dlpi_name, *(const char **)name))
        return 0;
    *(const char **)name = library->dlpi_name;
    return 1;
}

bool mg_library_is_ours(const void *code)
{
    struct mg_library_place place, own;
    return mg_library_find(code, &place) && mg_library_find(mg_library_is_ours, &own) &&
           place.base == own.base;
}

void *mg_library_find_from(const void *code, const char *function)
{
    struct mg_library_place place;
    void *found = mg_library_find(code, &place) && !place.is_program ? find_in(place.path, function) : NULL;
    dlerror();
    return found;
}

void *mg_library_find_next(const void *caller, const char *function, const char *provider)
{
    void *found = dlsym(RTLD_NEXT, function);
    if (!found && !mg_library_is_ours(caller)) /* There it would find the hook. */
        found = mg_library_find_from(caller, function);
    const char *path = provider;
    if (!found && dl_iterate_phdr(complete_path, (void *)&path))
        found = find_in(path, function);
    if (!found)
        mg_log_fatal("%s was called, but %s is not loaded", function, provider);
    dlerror();
    return found;
}
