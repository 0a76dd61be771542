/* A whole file, mapped for reading. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mg_mapped_file {
    const uint8_t *bytes; /* NULL, with a size of 0, if it is empty or cannot be mapped. */
    size_t size;
};

/* The descriptor may be -1, and may be closed afterwards. */
struct mg_mapped_file mg_mapped_file_map(int descriptor);
void mg_mapped_file_unmap(struct mg_mapped_file file);
