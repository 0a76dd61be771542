/* A linker for one x86-64 ELF object that has only code and constants. */
#include "jit/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "isa/elf.h"
#include "wave/memory.h"
#include "wave/soft_float.h"

#define IMPORT(function)                      \
    {                                         \
#function, (void (*)(void))(function) \
    }

/* What GCC calls where the host has no instruction for it. */
static int count_bits(uint64_t value)
{
    return __builtin_popcountll(value);
}

/* All that the prelude, or a compiler of its own accord, may call. */
static const struct {
    const char *name;
    void (*address)(void);
} imports[] = {
    IMPORT(mg_tlb_move_window),
    IMPORT(mg_holes_bytes_above),
    IMPORT(mg_soft_fma_f32),
    IMPORT(mg_soft_fma_f64),
    IMPORT(mg_soft_half_to_f32),
    IMPORT(mg_soft_f32_to_half),
    IMPORT(memcpy),
    IMPORT(memmove),
    IMPORT(memset),
    {"__popcountdi2", (void (*)(void))count_bits},
};

/* An import is reached through a stub, which also serves as its GOT entry. */
struct stub {
    uint8_t jump[8];
    void (*address)(void);
};

struct object {
    struct mg_elf elf;
    struct mg_elf_symbols symbols;
    size_t *places; /* Of each section in the image, after the stubs; 0 if it is not loaded. */
    uint8_t *image;
    size_t image_size;
};

static bool lay_out(struct object *object, struct mg_error *error)
{
    object->image_size = MG_COUNT(imports) * sizeof(struct stub);
    struct mg_elf_section section;
    for (size_t i = 0; mg_isa_elf_section(&object->elf, i, &section); i++) {
        const Elf64_Shdr *header = &section.header;
        if (header->sh_type != SHT_NOBITS && !section.bytes)
            return mg_error_set(error, "a section lies outside the file");
        if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_ALLOC))
            continue;
        object->places[i] =
            mg_round_up(object->image_size, mg_min(mg_max(header->sh_addralign, 1), MG_PAGE_SIZE));
        object->image_size = object->places[i] + section.size;
    }
    return mg_isa_elf_symbols(&object->elf, &object->symbols) || mg_error_set(error, "it has no symbols");
}

/* NULL if the section is not loaded. */
static uint8_t *section_in_image(const struct object *object, size_t index)
{
    return index < object->elf.header.e_shnum && object->places[index] ? object->image + object->places[index]
                                                                       : NULL;
}

static uint8_t *address_of(const struct object *object, const Elf64_Sym *symbol, const char *name,
                           bool as_got_entry)
{
    if (symbol->st_shndx != SHN_UNDEF) {
        uint8_t *section = section_in_image(object, symbol->st_shndx);
        return section && !as_got_entry ? section + symbol->st_value : NULL;
    }
    for (size_t i = 0; i < MG_COUNT(imports); i++)
        if (strcmp(name, imports[i].name) == 0)
            return object->image + i * sizeof(struct stub) +
                   (as_got_entry ? offsetof(struct stub, address) : 0);
    return NULL;
}

static bool relocate(const struct object *object, const struct mg_elf_section *table, struct mg_error *error)
{
    struct mg_elf_section patched;
    mg_isa_elf_section(&object->elf, table->header.sh_info, &patched);
    Elf64_Rela relocation;
    for (size_t i = 0; mg_isa_elf_entry(table, i, &relocation, sizeof relocation); i++) {
        unsigned type = ELF64_R_TYPE(relocation.r_info);
        Elf64_Sym symbol;
        const char *name = mg_isa_elf_symbol(&object->symbols, ELF64_R_SYM(relocation.r_info), &symbol);
        bool as_got_entry =
            type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX;
        if ((!as_got_entry && type != R_X86_64_PC32 && type != R_X86_64_PLT32) || !name ||
            relocation.r_offset + 4 > patched.size)
            return mg_error_set(error, "it has a relocation of type %u that cannot be applied", type);
        const uint8_t *target = address_of(object, &symbol, name, as_got_entry);
        if (!target)
            return mg_error_set(error, "it needs the symbol '%s'", name);
        uint8_t *place = section_in_image(object, table->header.sh_info) + relocation.r_offset;
        int32_t distance = (int32_t)(target - place + relocation.r_addend);
        memcpy(place, &distance, sizeof distance);
    }
    return true;
}

static void *link_image(const struct object *object, struct mg_error *error)
{
    for (size_t i = 0; i < MG_COUNT(imports); i++) /* jmp *2(%rip) */
        ((struct stub *)object->image)[i] = (struct stub){{0xff, 0x25, 2}, imports[i].address};
    struct mg_elf_section section;
    for (size_t i = 0; mg_isa_elf_section(&object->elf, i, &section); i++)
        if (object->places[i])
            memcpy(object->image + object->places[i], section.bytes, section.size);
    for (size_t i = 0; mg_isa_elf_section(&object->elf, i, &section); i++)
        if (section.header.sh_type == SHT_RELA && section_in_image(object, section.header.sh_info) &&
            !relocate(object, &section, error))
            return NULL;
    if (mprotect(object->image, object->image_size, PROT_READ | PROT_EXEC) != 0) {
        mg_error_set(error, "its memory cannot be made executable: %s", strerror(errno));
        return NULL;
    }
    mg_error_set(error, "it has no region");
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = mg_isa_elf_symbol(&object->symbols, i, &symbol)); i++)
        if (strcmp(name, "region") == 0)
            return address_of(object, &symbol, name, false);
    return NULL;
}

struct mg_jit_object *mg_jit_load_object(const uint8_t *bytes, size_t size, struct mg_error *error)
{
    struct object object = {0};
    const Elf64_Ehdr *header = &object.elf.header;
    if (!mg_isa_open_elf(&object.elf, bytes, size, error) || header->e_type != ET_REL ||
        header->e_machine != EM_X86_64) {
        mg_error_set(error, "it is not an x86-64 object file");
        return NULL;
    }
    object.places = mg_alloc(header->e_shnum * sizeof(size_t));
    void *region = NULL;
    if (lay_out(&object, error)) {
        object.image =
            mmap(NULL, object.image_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (object.image == MAP_FAILED)
            mg_error_set(error, "it cannot be mapped: %s", strerror(errno));
        else if (!(region = link_image(&object, error)))
            munmap(object.image, object.image_size);
    }
    free(object.places);
    if (!region)
        return NULL;
    struct mg_jit_object *loaded = mg_alloc(sizeof *loaded);
    *loaded = (struct mg_jit_object){region, object.image, object.image_size};
    return loaded;
}

void mg_jit_unload_object(struct mg_jit_object *loaded)
{
    if (loaded)
        munmap(loaded->image, loaded->image_size);
    free(loaded);
}
