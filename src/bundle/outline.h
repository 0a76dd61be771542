/* The outline of a large code object: the same ELF image without its instructions and debug information.
 * HIP and ROCr load it as they would the whole, and copy a hundredth as much. The instructions are then
 * mapped into its place, so that all GPUs and processes share one copy. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whole pages of a code object that the outline leaves as zeros. */
struct mg_outline_text {
    uint64_t address; /* Before loading. */
    uint64_t offset, size;
};

struct mg_outline {
    const uint8_t *whole;
    size_t whole_size;
    const char *uri; /* Of the whole, in the form of ROCr's loader. NULL until its owner sets one. */
    uint8_t *bytes;  /* Release with free. They differ for each address of `whole`. */
    size_t size;
    struct mg_outline_text text;
};

/* Returns false if that would save little, or if the loader must read or change the instructions. */
bool mg_outline_make(struct mg_outline *outline, const uint8_t *image, size_t size);
