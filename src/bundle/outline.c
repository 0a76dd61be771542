/* Cuts the instructions and the debug information out of a code object. */
#include "bundle/outline.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/macros.h"
#include "base/text.h"
#include "isa/elf.h"

#define PAGE_BYTES 4096U
#define SECTION_ALIGNMENT 8U

/* A process pays for an outline when the library is loaded, even if it never runs that code. */
#define MIN_TEXT_BYTES (16U << 20)
#define MIN_SHRINKAGE 8

struct plan {
    struct mg_elf elf;
    Elf64_Phdr text;
    uint64_t loaded_end; /* Of the last segment, in the file. */
    uint64_t cut;        /* How far all that follows the instructions moves down. It keeps pages aligned. */
};

static struct mg_outline_text pages_of(const Elf64_Phdr *segment)
{
    uint64_t before = segment->p_vaddr % PAGE_BYTES;
    return (struct mg_outline_text){.address = segment->p_vaddr - before,
                                    .offset = segment->p_offset - before,
                                    .size = mg_round_up(before + segment->p_memsz, PAGE_BYTES)};
}

static bool overlaps(uint64_t start, uint64_t size, uint64_t other, uint64_t other_size)
{
    return start < other ? other - start < size : start - other < other_size;
}

static bool find_text(struct plan *plan)
{
    const Elf64_Phdr *text = &plan->text;
    Elf64_Phdr segment;
    for (size_t i = 0; mg_isa_elf_segment(&plan->elf, i, &segment); i++) {
        if (segment.p_offset > plan->elf.size || segment.p_filesz > plan->elf.size - segment.p_offset)
            return false;
        plan->loaded_end = mg_max(plan->loaded_end, segment.p_offset + segment.p_filesz);
        if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X) && !text->p_filesz)
            plan->text = segment;
    }
    plan->cut = text->p_filesz / PAGE_BYTES * PAGE_BYTES;
    struct mg_outline_text pages = pages_of(text);
    return text->p_filesz >= MIN_TEXT_BYTES && text->p_memsz == text->p_filesz &&
           (text->p_vaddr - text->p_offset) % PAGE_BYTES == 0 &&
           pages.offset + pages.size <= plan->elf.size &&
           plan->elf.header.e_phoff + plan->elf.header.e_phnum * sizeof segment <= text->p_offset &&
           sizeof(Elf64_Ehdr) <= text->p_offset;
}

/* Whether a relocation changes those pages, or a variable, such as a kernel's descriptor, lies in them. */
static bool refers_to(const struct mg_elf_section *table, struct mg_outline_text pages)
{
    uint32_t type = table->header.sh_type;
    Elf64_Rela relocation;
    for (size_t i = 0; type == SHT_RELA && mg_isa_elf_entry(table, i, &relocation, sizeof relocation); i++)
        if (overlaps(relocation.r_offset, sizeof(uint64_t), pages.address, pages.size))
            return true;
    Elf64_Sym symbol;
    bool has_symbols = type == SHT_SYMTAB || type == SHT_DYNSYM;
    for (size_t i = 0; has_symbols && mg_isa_elf_entry(table, i, &symbol, sizeof symbol); i++)
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && ELF64_ST_TYPE(symbol.st_info) != STT_NOTYPE &&
            ELF64_ST_TYPE(symbol.st_info) != STT_SECTION && symbol.st_value - pages.address < pages.size)
            return true;
    return type == SHT_REL;
}

static bool is_text_apart(const struct plan *plan)
{
    const Elf64_Phdr *text = &plan->text;
    struct mg_outline_text pages = pages_of(text);
    Elf64_Phdr segment;
    for (size_t i = 0; mg_isa_elf_segment(&plan->elf, i, &segment); i++)
        if (segment.p_memsz && memcmp(&segment, text, sizeof segment) != 0 &&
            (overlaps(segment.p_vaddr, segment.p_memsz, pages.address, pages.size) ||
             overlaps(segment.p_offset, segment.p_filesz, text->p_offset, text->p_filesz)))
            return false;
    struct mg_elf_section section;
    for (size_t i = 0; mg_isa_elf_section(&plan->elf, i, &section); i++)
        if (refers_to(&section, pages))
            return false;
    return true;
}

static uint64_t moved(const struct plan *plan, uint64_t offset)
{
    return offset >= plan->text.p_offset + plan->text.p_filesz ? offset - plan->cut : offset;
}

static bool is_debug_information(const struct mg_elf *elf, const Elf64_Shdr *section)
{
    struct mg_elf_section names;
    mg_isa_elf_section(elf, elf->header.e_shstrndx, &names);
    const char *name = mg_isa_elf_string(&names, section->sh_name);
    return name && mg_text_starts_with(name, ".debug_");
}

/* Fills in the outline's table of sections, in which each keeps its index. Returns where their bytes end. */
static uint64_t place_sections(const struct plan *plan, Elf64_Shdr *table)
{
    uint64_t end = moved(plan, plan->loaded_end);
    struct mg_elf_section section;
    for (size_t i = 1; mg_isa_elf_section(&plan->elf, i, &section); i++) {
        Elf64_Shdr *header = &table[i];
        *header = section.header;
        if (header->sh_flags & SHF_ALLOC && header->sh_addr - plan->text.p_vaddr < plan->text.p_memsz) {
            header->sh_type = SHT_NOBITS;
            header->sh_offset = plan->text.p_offset;
        } else if (header->sh_flags & SHF_ALLOC) {
            header->sh_offset = moved(plan, header->sh_offset);
        } else if (is_debug_information(&plan->elf, header)) {
            *header = (Elf64_Shdr){.sh_type = SHT_NOBITS, .sh_offset = end};
        } else {
            header->sh_offset = mg_round_up(end, SECTION_ALIGNMENT);
            end = header->sh_offset + section.size;
        }
    }
    return mg_round_up(end, SECTION_ALIGNMENT);
}

static void write_segments(const struct plan *plan, uint8_t *bytes)
{
    uint64_t text_end = plan->text.p_offset + plan->text.p_filesz;
    memcpy(bytes, plan->elf.image, plan->text.p_offset);
    memcpy(bytes + moved(plan, text_end), plan->elf.image + text_end, plan->loaded_end - text_end);
    Elf64_Phdr segment;
    for (size_t i = 0; mg_isa_elf_segment(&plan->elf, i, &segment); i++) {
        if (memcmp(&segment, &plan->text, sizeof segment) == 0)
            segment.p_filesz = 0;
        segment.p_offset = moved(plan, segment.p_offset);
        memcpy(bytes + plan->elf.header.e_phoff + i * sizeof segment, &segment, sizeof segment);
    }
}

bool mg_outline_make(struct mg_outline *outline, const uint8_t *image, size_t size)
{
    struct plan plan = {0};
    if (!mg_isa_open_elf(&plan.elf, image, size, &(struct mg_error){0}) || !plan.elf.header.e_shnum ||
        !find_text(&plan))
        return false;
    Elf64_Ehdr header = plan.elf.header;
    size_t table_size = header.e_shnum * sizeof(Elf64_Shdr);
    MG_AUTO_FREE Elf64_Shdr *table = mg_alloc(table_size);
    uint64_t sections_end = place_sections(&plan, table);
    header.e_shoff = sections_end + sizeof image;
    if (header.e_shoff + table_size > size / MIN_SHRINKAGE || !is_text_apart(&plan))
        return false;

    uint8_t *bytes = mg_alloc(header.e_shoff + table_size);
    write_segments(&plan, bytes);
    memcpy(bytes, &header, sizeof header);
    struct mg_elf_section section;
    for (size_t i = 1; mg_isa_elf_section(&plan.elf, i, &section); i++)
        if (section.bytes && table[i].sh_type != SHT_NOBITS && !(table[i].sh_flags & SHF_ALLOC))
            memcpy(bytes + table[i].sh_offset, section.bytes, section.size);
    /* Two builds of a library may differ only in their instructions. */
    memcpy(bytes + sections_end, (const void *)&image, sizeof image);
    memcpy(bytes + header.e_shoff, table, table_size);
    *outline = (struct mg_outline){.whole = image,
                                   .whole_size = size,
                                   .bytes = bytes,
                                   .size = header.e_shoff + table_size,
                                   .text = pages_of(&plan.text)};
    return true;
}
