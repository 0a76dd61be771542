/* The sections of a 64-bit little-endian ELF image in memory, with every bound checked. */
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
};

struct mg_elf_section {
    Elf64_Shdr header;
    const uint8_t *bytes; /* NULL, with a size of 0, if the image does not hold them. */
    size_t size;
};

bool mg_isa_is_elf(const void *image, size_t size);
bool mg_isa_open_elf(struct mg_elf *elf, const void *image, size_t size, struct mg_error *error);

/* These return false when there is no such section. */
bool mg_isa_elf_section(const struct mg_elf *elf, size_t index, struct mg_elf_section *section);
bool mg_isa_elf_section_of_type(const struct mg_elf *elf, uint32_t type, struct mg_elf_section *section);
bool mg_isa_elf_section_named(const struct mg_elf *elf, const char *name, struct mg_elf_section *section);

/* An entry of a string table, or NULL if it does not end inside the table. */
const char *mg_isa_elf_string(const struct mg_elf_section *table, size_t offset);
