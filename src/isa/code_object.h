/* AMDGPU code objects: ELF images in memory, which are read in place and need not be well formed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "isa/elf.h"

struct mg_code_object {
    struct mg_elf elf;
    struct mg_elf_section symbols, names;
    char processor[32]; /* Such as "gfx950", for mg_isa_find_target; it may be one that morgana lacks. */
};

/* A function or, if not `is_code`, a variable or a kernel's descriptor, whose name ends in ".kd". */
struct mg_symbol {
    const char *name;     /* Mangled. It lies in the image. */
    uint64_t address;     /* Before loading: subtract the load address from a program counter. */
    uint64_t size;        /* May be 0 in hand-written assembly. */
    const uint8_t *bytes; /* NULL if the image does not hold them. */
    size_t available;     /* From `bytes` to the end of their section. */
    bool is_code;
};

/* The image must outlive the object, which owns nothing and needs no closing. */
bool mg_isa_open_code_object(struct mg_code_object *object, const void *image, size_t size,
                             struct mg_error *error);

/* Steps through the symbols in the order of the file. Start with *cursor at 0. */
bool mg_isa_next_symbol(const struct mg_code_object *object, size_t *cursor, struct mg_symbol *symbol);

/* If the symbol is a kernel's descriptor, the length of the kernel's name at the start of its own; else 0. */
size_t mg_isa_kernel_name_length(const struct mg_symbol *symbol);
