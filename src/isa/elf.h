/* Reads a 64-bit little-endian ELF image, with every bound checked. It need not be well formed or aligned. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct mg_elf {
    const uint8_t *image;
    size_t size;
    Elf64_Ehdr header;
    bool is_loaded;
};

struct mg_elf_section {
    Elf64_Shdr header;
    const uint8_t *bytes; /* NULL, with a size of 0, if the image does not hold them. */
    size_t size;
};

struct mg_elf_symbols {
    struct mg_elf_section entries, names;
};

bool mg_isa_is_elf(const void *image, size_t size);

/* Opens the bytes of a file. They must outlive `elf`, which owns nothing. */
bool mg_isa_open_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error);

/* The same for an image that a loader has laid out from address 0. It has segments, and no sections. */
bool mg_isa_open_loaded_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error);

/* Maps a file and opens it. After a failure `elf` is empty: it has no sections, and may be unmapped. */
bool mg_isa_map_elf(struct mg_elf *elf, const char *path, struct mg_error *error);
void mg_isa_unmap_elf(struct mg_elf *elf);

/* Marks a mapped file to be unmapped when it goes out of scope. */
#define MG_AUTO_UNMAP_ELF __attribute__((cleanup(mg_isa_unmap_elf)))

/* These return false when there is no such section or segment. */
bool mg_isa_elf_section(const struct mg_elf *elf, size_t index, struct mg_elf_section *section);
bool mg_isa_elf_section_of_type(const struct mg_elf *elf, uint32_t type, struct mg_elf_section *section);
bool mg_isa_elf_section_named(const struct mg_elf *elf, const char *name, struct mg_elf_section *section);
bool mg_isa_elf_segment(const struct mg_elf *elf, size_t index, Elf64_Phdr *segment);

/* Copies out one entry of a table of symbols or relocations, say. Returns false past its end. */
bool mg_isa_elf_entry(const struct mg_elf_section *table, size_t index, void *entry, size_t entry_size);

/* An entry of a string table, or NULL if it does not end inside the table. */
const char *mg_isa_elf_string(const struct mg_elf_section *table, size_t offset);

/* The full symbol table if there is one, else the dynamic one. Returns false if there is neither. */
bool mg_isa_elf_symbols(const struct mg_elf *elf, struct mg_elf_symbols *symbols);

/* Copies out a symbol and returns its name, which is "" if it is damaged. NULL past the table's end. */
const char *mg_isa_elf_symbol(const struct mg_elf_symbols *symbols, size_t index, Elf64_Sym *symbol);

/* Steps through the dynamic entries with a tag such as DT_NEEDED, DT_SONAME or DT_RUNPATH, and returns
 * their strings and then NULL. Start with *cursor at 0. */
const char *mg_isa_elf_next_dynamic_string(const struct mg_elf *elf, int64_t tag, size_t *cursor);

/* Whether the text is among the constants, in .rodata. It tells one build of a library from another. */
bool mg_isa_elf_mentions(const struct mg_elf *elf, const char *text);
