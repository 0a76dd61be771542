/* A linker for one x86-64 ELF object that has only code and constants. */
#include "jit/object.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "wave/memory.h"
#include "wave/soft_float.h"

#define IMPORT(function)                      \
    {                                         \
#function, (void (*)(void))(function) \
    }

/* All that the prelude, or a compiler of its own accord, may call. */
static const struct {
    const char *name;
    void (*address)(void);
} imports[] = {
    IMPORT(mg_tlb_move_window),
    IMPORT(mg_soft_fma_f32),
    IMPORT(mg_soft_fma_f64),
    IMPORT(mg_soft_half_to_f32),
    IMPORT(mg_soft_f32_to_half),
    IMPORT(memcpy),
    IMPORT(memmove),
    IMPORT(memset),
};

/* An import is reached through a stub, which also serves as its GOT entry. */
struct stub {
    uint8_t jump[8];
    void (*address)(void);
};

struct object {
    const uint8_t *bytes;
    size_t size;
    const Elf64_Shdr *sections;
    unsigned section_count;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const Elf64_Shdr *names;
    size_t *places; /* Of each section in the image, after the stubs; 0 if it is not loaded. */
    uint8_t *image;
    size_t image_size;
};

static bool lay_out(struct object *object, struct mg_error *error)
{
    object->image_size = MG_COUNT(imports) * sizeof(struct stub);
    for (unsigned i = 0; i < object->section_count; i++) {
        const Elf64_Shdr *section = &object->sections[i];
        if (section->sh_type != SHT_NOBITS &&
            (section->sh_offset > object->size || section->sh_size > object->size - section->sh_offset))
            return mg_error_set(error, "a section lies outside the file");
        if (section->sh_type == SHT_SYMTAB && section->sh_link < object->section_count) {
            object->symbols = (const Elf64_Sym *)(object->bytes + section->sh_offset);
            object->symbol_count = section->sh_size / sizeof(Elf64_Sym);
            object->names = &object->sections[section->sh_link];
        }
        if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC))
            continue;
        object->places[i] =
            mg_round_up(object->image_size, mg_min(mg_max(section->sh_addralign, 1), MG_PAGE_SIZE));
        object->image_size = object->places[i] + section->sh_size;
    }
    return object->symbols || mg_error_set(error, "it has no symbols");
}

static const char *name_of(const struct object *object, const Elf64_Sym *symbol)
{
    const char *names = (const char *)object->bytes + object->names->sh_offset;
    size_t size = object->names->sh_size;
    return symbol->st_name < size && memchr(names + symbol->st_name, 0, size - symbol->st_name)
               ? names + symbol->st_name
               : "";
}

static uint8_t *address_of(const struct object *object, const Elf64_Sym *symbol, bool as_got_entry)
{
    if (symbol->st_shndx != SHN_UNDEF) {
        bool is_loaded = symbol->st_shndx < object->section_count && object->places[symbol->st_shndx];
        return is_loaded && !as_got_entry
                   ? object->image + object->places[symbol->st_shndx] + symbol->st_value
                   : NULL;
    }
    for (size_t i = 0; i < MG_COUNT(imports); i++)
        if (strcmp(name_of(object, symbol), imports[i].name) == 0)
            return object->image + i * sizeof(struct stub) +
                   (as_got_entry ? offsetof(struct stub, address) : 0);
    return NULL;
}

static bool relocate(const struct object *object, const Elf64_Shdr *section, struct mg_error *error)
{
    const Elf64_Rela *relocations = (const Elf64_Rela *)(object->bytes + section->sh_offset);
    for (size_t i = 0; i < section->sh_size / sizeof *relocations; i++) {
        unsigned type = ELF64_R_TYPE(relocations[i].r_info);
        size_t index = ELF64_R_SYM(relocations[i].r_info);
        bool as_got_entry =
            type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX;
        if ((!as_got_entry && type != R_X86_64_PC32 && type != R_X86_64_PLT32) ||
            index >= object->symbol_count ||
            relocations[i].r_offset + 4 > object->sections[section->sh_info].sh_size)
            return mg_error_set(error, "it has a relocation of type %u that cannot be applied", type);
        const uint8_t *target = address_of(object, &object->symbols[index], as_got_entry);
        if (!target)
            return mg_error_set(error, "it needs the symbol '%s'", name_of(object, &object->symbols[index]));
        uint8_t *place = object->image + object->places[section->sh_info] + relocations[i].r_offset;
        int32_t distance = (int32_t)(target - place + relocations[i].r_addend);
        memcpy(place, &distance, sizeof distance);
    }
    return true;
}

static mg_handler *link_image(const struct object *object, struct mg_error *error)
{
    for (size_t i = 0; i < MG_COUNT(imports); i++) /* jmp *2(%rip) */
        ((struct stub *)object->image)[i] = (struct stub){{0xff, 0x25, 2}, imports[i].address};
    for (unsigned i = 0; i < object->section_count; i++)
        if (object->places[i])
            memcpy(object->image + object->places[i], object->bytes + object->sections[i].sh_offset,
                   object->sections[i].sh_size);
    for (const Elf64_Shdr *section = object->sections; section < object->sections + object->section_count;
         section++)
        if (section->sh_type == SHT_RELA && section->sh_info < object->section_count &&
            object->places[section->sh_info] && !relocate(object, section, error))
            return NULL;
    if (mprotect(object->image, object->image_size, PROT_READ | PROT_EXEC) != 0) {
        mg_error_set(error, "its memory cannot be made executable: %s", strerror(errno));
        return NULL;
    }
    mg_error_set(error, "it has no region");
    for (size_t i = 0; i < object->symbol_count; i++)
        if (strcmp(name_of(object, &object->symbols[i]), "region") == 0)
            return (mg_handler *)address_of(object, &object->symbols[i], false);
    return NULL;
}

mg_handler *mg_jit_load_object(const uint8_t *bytes, size_t size, struct mg_error *error)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    if (size < sizeof *header || memcmp(bytes, ELFMAG, SELFMAG) != 0 || header->e_type != ET_REL ||
        header->e_machine != EM_X86_64 || header->e_shoff > size ||
        header->e_shnum * sizeof(Elf64_Shdr) > size - header->e_shoff) {
        mg_error_set(error, "it is not an x86-64 object file");
        return NULL;
    }
    struct object object = {bytes, size, (const Elf64_Shdr *)(bytes + header->e_shoff), header->e_shnum,
                            .places = mg_alloc(header->e_shnum * sizeof(size_t))};
    mg_handler *region = NULL;
    if (lay_out(&object, error)) {
        object.image =
            mmap(NULL, object.image_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (object.image == MAP_FAILED)
            mg_error_set(error, "it cannot be mapped: %s", strerror(errno));
        else if (!(region = link_image(&object, error)))
            munmap(object.image, object.image_size);
    }
    free(object.places);
    return region;
}
