/* Names a kernel from the dynamic symbols of its code object, which ROCr loads into GPU memory with it. */
#include "driver/kernel_names.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/mappings.h"

#define DESCRIPTOR_SUFFIX ".kd"
#define MAX_CODE_OBJECTS 100000 /* ROCr may be changing the list, so a walk needs a bound. */

typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);
static _Atomic(demangler *) demangle;

struct image {
    const char *bytes;
    uint64_t size;
};

void mg_kernel_names_prepare(void)
{
    void *library = demangle ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        demangle = (demangler *)dlsym(library, "__cxa_demangle");
}

/* The code object that is loaded highest at or below an address, or zeros. */
static struct link_map find_code_object(uint64_t r_debug, uint64_t address)
{
    struct r_debug list;
    struct link_map best = {0};
    if (!mg_user_peek(r_debug, &list, sizeof list))
        return best;
    struct link_map entry = {.l_next = list.r_map};
    for (unsigned i = 0; i < MAX_CODE_OBJECTS && mg_user_peek((uintptr_t)entry.l_next, &entry, sizeof entry);
         i++)
        if (entry.l_addr <= address && entry.l_addr > best.l_addr)
            best = entry;
    return best;
}

bool mg_kernel_names_locate(struct mg_device *device, uint64_t address, struct mg_code_place *place)
{
    struct link_map object = find_code_object(device->process->r_debug, address);
    *place = (struct mg_code_place){.address = address - object.l_addr};
    /* Its name is a URI. A read must not run on into a page that is not there. */
    uint64_t name = (uintptr_t)object.l_name, room = sizeof place->image - 1;
    return mg_user_peek(name, place->image, room) ||
           mg_user_peek(name, place->image, mg_min(room, MG_PAGE_SIZE - name % MG_PAGE_SIZE));
}

static bool read_image(struct image image, uint64_t offset, void *to, size_t size)
{
    if (offset > image.size || size > image.size - offset)
        return false;
    memcpy(to, image.bytes + offset, size);
    return true;
}

/* Returns 0 if the dynamic segment has no such entry. */
static uint64_t find_dynamic(struct image image, int64_t tag)
{
    Elf64_Ehdr header;
    if (!read_image(image, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    Elf64_Phdr segment = {0};
    for (unsigned i = 0; segment.p_type != PT_DYNAMIC; i++)
        if (i == header.e_phnum ||
            !read_image(image, header.e_phoff + i * sizeof segment, &segment, sizeof segment))
            return 0;
    Elf64_Dyn entry;
    for (uint64_t at = segment.p_vaddr; read_image(image, at, &entry, sizeof entry) && entry.d_tag;
         at += sizeof entry)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* The caller frees the name. */
static char *find_symbol(struct image image, uint64_t offset)
{
    uint64_t names = find_dynamic(image, DT_STRTAB);
    Elf64_Sym symbol;
    /* The table's length is not recorded, but linkers put the names after it. */
    for (uint64_t at = find_dynamic(image, DT_SYMTAB);
         at < names && read_image(image, at, &symbol, sizeof symbol); at += sizeof symbol) {
        uint64_t name = names + symbol.st_name;
        if (symbol.st_value == offset && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && name < image.size)
            return strndup(image.bytes + name, image.size - name);
    }
    return NULL;
}

bool mg_kernel_names_find(struct mg_device *device, uint64_t kernel_object, char *name, size_t size)
{
    uint64_t base = find_code_object(device->process->r_debug, kernel_object).l_addr;
    char *symbol = NULL;
    pthread_mutex_lock(&device->process->shared_lock);
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, base, 1);
    if (mapping && kernel_object < mapping->end)
        symbol = find_symbol((struct image){mapping->host + (base - mapping->start), mapping->end - base},
                             kernel_object - base);
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!symbol)
        return false;

    char *suffix = strrchr(symbol, '.');
    if (suffix && strcmp(suffix, DESCRIPTOR_SUFFIX) == 0)
        *suffix = '\0';
    int status;
    char *readable = demangle && strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, &status) : NULL;
    snprintf(name, size, "%s", readable ? readable : symbol);
    free(readable);
    free(symbol);
    return true;
}
