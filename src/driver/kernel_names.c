/* Names a kernel from the dynamic symbols of its code object, which ROCr loads into GPU memory with it. */
#include "driver/kernel_names.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "driver/mappings.h"
#include "isa/elf.h"

#define DESCRIPTOR_SUFFIX ".kd"
#define MAX_CODE_OBJECTS 100000 /* ROCr may be changing the list, so a walk needs a bound. */

typedef char *demangler(const char *name, char *buffer, size_t *length, int *status);
static _Atomic(demangler *) demangle;

void mg_kernel_names_prepare(void)
{
    void *library = demangle ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (library)
        demangle = (demangler *)dlsym(library, "__cxa_demangle");
}

char *mg_kernel_names_demangle(const char *symbol)
{
    int status;
    char *readable = demangle && strncmp(symbol, "_Z", 2) == 0 ? demangle(symbol, NULL, NULL, &status) : NULL;
    return readable ? readable : mg_text_format("%s", symbol);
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
    pthread_mutex_lock(&device->process->shared_lock);
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, object.l_addr, 1);
    const struct mg_outline *outline = mapping ? mapping->outline : NULL;
    pthread_mutex_unlock(&device->process->shared_lock);
    if (outline) { /* ROCr names the outline, which has no source lines. */
        snprintf(place->image, sizeof place->image, "%s", outline->uri);
        return true;
    }
    /* Its name is a URI. A read must not run on into a page that is not there. */
    uint64_t name = (uintptr_t)object.l_name, longest = sizeof place->image - 1;
    return mg_user_peek(name, place->image, longest) ||
           mg_user_peek(name, place->image, mg_min(longest, MG_PAGE_SIZE - name % MG_PAGE_SIZE));
}

/* The name of the variable at `address` of a loaded code object. The caller frees it. */
static char *find_symbol(const void *image, size_t size, uint64_t address)
{
    struct mg_elf elf;
    struct mg_elf_symbols symbols;
    if (!mg_isa_open_loaded_elf(&elf, image, size, &(struct mg_error){0}) ||
        !mg_isa_elf_symbols(&elf, &symbols))
        return NULL;
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = mg_isa_elf_symbol(&symbols, i, &symbol)); i++)
        if (symbol.st_value == address && ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT)
            return strdup(name);
    return NULL;
}

bool mg_kernel_names_find(struct mg_device *device, uint64_t kernel_object, char *name, size_t size)
{
    uint64_t base = find_code_object(device->process->r_debug, kernel_object).l_addr;
    char *symbol = NULL;
    pthread_mutex_lock(&device->process->shared_lock);
    const struct mg_mapped_buffer *mapping = mg_mappings_find(device, base, 1);
    if (mapping && kernel_object < mapping->end)
        symbol =
            find_symbol(mapping->host + (base - mapping->start), mapping->end - base, kernel_object - base);
    pthread_mutex_unlock(&device->process->shared_lock);
    if (!symbol)
        return false;

    char *suffix = strrchr(symbol, '.');
    if (suffix && strcmp(suffix, DESCRIPTOR_SUFFIX) == 0)
        *suffix = '\0';
    char *readable = mg_kernel_names_demangle(symbol);
    snprintf(name, size, "%s", readable);
    free(readable);
    free(symbol);
    return true;
}
