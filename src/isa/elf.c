/* Reads ELF images. Headers are copied out, because an image inside a bundle may be unaligned. */
#include "isa/elf.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/mapped_file.h"

static bool holds(const struct mg_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

bool mg_isa_is_elf(const void *image, size_t size)
{
    return size >= SELFMAG && memcmp(image, ELFMAG, SELFMAG) == 0;
}

static bool read_header(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error)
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
    return true;
}

bool mg_isa_open_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error)
{
    if (!read_header(elf, image, size, error))
        return false;
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_shnum && (header->e_shentsize != sizeof(Elf64_Shdr) ||
                            !holds(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))))
        return mg_error_set(error, "the ELF section table is damaged or cut short");
    return true;
}

bool mg_isa_open_loaded_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error)
{
    bool opened = read_header(elf, image, size, error);
    elf->is_loaded = true;
    elf->header.e_shnum = 0;
    return opened;
}

bool mg_isa_map_elf(struct mg_elf *elf, const char *path, struct mg_error *error)
{
    *elf = (struct mg_elf){0};
    /* Without O_NONBLOCK, a FIFO would wait for a writer. */
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return mg_error_set(error, "%s", strerror(errno));
    struct mg_mapped_file file = mg_mapped_file_map(descriptor);
    close(descriptor);
    if (mg_isa_open_elf(elf, file.bytes, file.size, error))
        return true;
    mg_isa_unmap_elf(elf);
    return false;
}

void mg_isa_unmap_elf(struct mg_elf *elf)
{
    mg_mapped_file_unmap((struct mg_mapped_file){elf->image, elf->size});
    *elf = (struct mg_elf){0};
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

bool mg_isa_elf_segment(const struct mg_elf *elf, size_t index, Elf64_Phdr *segment)
{
    const Elf64_Ehdr *header = &elf->header;
    if (index >= header->e_phnum || !holds(elf, header->e_phoff, header->e_phnum * sizeof *segment))
        return false;
    memcpy(segment, elf->image + header->e_phoff + (index * sizeof *segment), sizeof *segment);
    return true;
}

bool mg_isa_elf_entry(const struct mg_elf_section *table, size_t index, void *entry, size_t entry_size)
{
    if (index >= table->size / entry_size)
        return false;
    memcpy(entry, table->bytes + (index * entry_size), entry_size);
    return true;
}

const char *mg_isa_elf_string(const struct mg_elf_section *table, size_t offset)
{
    if (offset >= table->size || !memchr(table->bytes + offset, '\0', table->size - offset))
        return NULL;
    return (const char *)table->bytes + offset;
}

/* The bytes from an address to the end of its segment. */
static struct mg_elf_section bytes_at(const struct mg_elf *elf, uint64_t address)
{
    Elf64_Phdr segment;
    for (size_t index = 0; mg_isa_elf_segment(elf, index, &segment); index++) {
        uint64_t start = elf->is_loaded ? segment.p_vaddr : segment.p_offset;
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz && holds(elf, start, segment.p_filesz))
            return (struct mg_elf_section){.bytes = elf->image + start + within,
                                           .size = segment.p_filesz - within};
    }
    return (struct mg_elf_section){0};
}

static struct mg_elf_section dynamic_entries(const struct mg_elf *elf)
{
    Elf64_Phdr segment;
    for (size_t index = 0; mg_isa_elf_segment(elf, index, &segment); index++) {
        if (segment.p_type == PT_DYNAMIC)
            return bytes_at(elf, segment.p_vaddr);
    }
    return (struct mg_elf_section){0};
}

static bool next_dynamic(const struct mg_elf *elf, int64_t tag, size_t *cursor, uint64_t *value)
{
    struct mg_elf_section entries = dynamic_entries(elf);
    Elf64_Dyn entry;
    while (mg_isa_elf_entry(&entries, *cursor, &entry, sizeof entry) && entry.d_tag != DT_NULL) {
        ++*cursor;
        *value = entry.d_un.d_val;
        if (entry.d_tag == tag)
            return true;
    }
    return false;
}

static struct mg_elf_section dynamic_table(const struct mg_elf *elf, int64_t tag)
{
    uint64_t address;
    return next_dynamic(elf, tag, &(size_t){0}, &address) ? bytes_at(elf, address)
                                                          : (struct mg_elf_section){0};
}

const char *mg_isa_elf_next_dynamic_string(const struct mg_elf *elf, int64_t tag, size_t *cursor)
{
    struct mg_elf_section strings = dynamic_table(elf, DT_STRTAB);
    const char *string = NULL;
    for (uint64_t offset; !string && next_dynamic(elf, tag, cursor, &offset);)
        string = mg_isa_elf_string(&strings, offset);
    return string;
}

/* The dynamic segment does not say how many symbols there are, so they end where the next table begins. */
static bool find_dynamic_symbols(const struct mg_elf *elf, struct mg_elf_symbols *symbols)
{
    static const int64_t others[] = {DT_STRTAB, DT_HASH, DT_GNU_HASH, DT_VERSYM};
    *symbols = (struct mg_elf_symbols){dynamic_table(elf, DT_SYMTAB), dynamic_table(elf, DT_STRTAB)};
    for (size_t i = 0; i < MG_COUNT(others); i++) {
        uintptr_t distance =
            (uintptr_t)dynamic_table(elf, others[i]).bytes - (uintptr_t)symbols->entries.bytes;
        symbols->entries.size = mg_min(symbols->entries.size, distance);
    }
    return symbols->entries.bytes;
}

bool mg_isa_elf_symbols(const struct mg_elf *elf, struct mg_elf_symbols *symbols)
{
    if (!mg_isa_elf_section_of_type(elf, SHT_SYMTAB, &symbols->entries) &&
        !mg_isa_elf_section_of_type(elf, SHT_DYNSYM, &symbols->entries))
        return find_dynamic_symbols(elf, symbols);
    mg_isa_elf_section(elf, symbols->entries.header.sh_link, &symbols->names);
    return true;
}

const char *mg_isa_elf_symbol(const struct mg_elf_symbols *symbols, size_t index, Elf64_Sym *symbol)
{
    if (!mg_isa_elf_entry(&symbols->entries, index, symbol, sizeof *symbol))
        return NULL;
    const char *name = mg_isa_elf_string(&symbols->names, symbol->st_name);
    return name ? name : "";
}

bool mg_isa_elf_mentions(const struct mg_elf *elf, const char *text)
{
    struct mg_elf_section constants;
    return mg_isa_elf_section_named(elf, ".rodata", &constants) && constants.bytes &&
           memmem(constants.bytes, constants.size, text, strlen(text));
}
