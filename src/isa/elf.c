/* Reads ELF section tables. Headers are copied out, because an image inside a bundle may be unaligned. */
#include "isa/elf.h"

#include <string.h>

static bool holds(const struct mg_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

bool mg_isa_is_elf(const void *image, size_t size)
{
    return size >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0;
}

bool mg_isa_open_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error)
{
    *elf = (struct mg_elf){.image = image, .size = size};
    if (!mg_isa_is_elf(image, size))
        return mg_error_set(error, "not an ELF file");
    if (size < sizeof elf->header)
        return mg_error_set(error, "the ELF header is cut short");
    memcpy(&elf->header, image, sizeof elf->header);
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return mg_error_set(error, "not a 64-bit little-endian ELF file");
    if (header->e_shnum && (header->e_shentsize != sizeof(Elf64_Shdr) ||
                            !holds(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))))
        return mg_error_set(error, "the ELF section table is damaged or cut short");
    return true;
}

bool mg_isa_elf_section(const struct mg_elf *elf, size_t index, struct mg_elf_section *section)
{
    *section = (struct mg_elf_section){0};
    if (index >= elf->header.e_shnum)
        return false;
    Elf64_Shdr *header = &section->header;
    memcpy(header, elf->image + elf->header.e_shoff + (index * sizeof *header), sizeof *header);
    if (header->sh_type != SHT_NOBITS && holds(elf, header->sh_offset, header->sh_size)) {
        section->bytes = elf->image + header->sh_offset;
        section->size = header->sh_size;
    }
    return true;
}

bool mg_isa_elf_section_of_type(const struct mg_elf *elf, uint32_t type, struct mg_elf_section *section)
{
    for (size_t index = 0; mg_isa_elf_section(elf, index, section); index++) {
        if (section->header.sh_type == type)
            return true;
    }
    return false;
}

bool mg_isa_elf_section_named(const struct mg_elf *elf, const char *name, struct mg_elf_section *section)
{
    struct mg_elf_section names;
    mg_isa_elf_section(elf, elf->header.e_shstrndx, &names);
    for (size_t index = 0; mg_isa_elf_section(elf, index, section); index++) {
        const char *found = mg_isa_elf_string(&names, section->header.sh_name);
        if (found && strcmp(found, name) == 0)
            return true;
    }
    return false;
}

const char *mg_isa_elf_string(const struct mg_elf_section *table, size_t offset)
{
    if (offset >= table->size || !memchr(table->bytes + offset, '\0', table->size - offset))
        return NULL;
    return (const char *)table->bytes + offset;
}
