/* Looks into the program's libraries. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MG_LIBRARY_HIP "libamdhip64"
#define MG_LIBRARY_ROCR "libhsa-runtime64"

/* Where an address lies in the file of a library, or of the program. */
struct mg_library_place {
    const char *path;
    bool is_program;
    uintptr_t base; /* Tells one library from another. */
    uint64_t offset;
    size_t available; /* To the end of the segment. */
};

/* Returns false for an address that was not loaded from a file. */
bool mg_library_find(const void *address, struct mg_library_place *place);

bool mg_library_is_in_hip(const void *address);

/* Whether the text is among the file's constants. It tells one build of ROCm from another. */
bool mg_library_mentions(const struct mg_library_place *place, const char *text);

/* Whether the code is libmorgana.so's. */
bool mg_library_is_ours(const void *code);

/* A function of the library that has `code`, or of one that it needs, or NULL. */
void *mg_library_find_from(const void *code, const char *function);

/* The function that the library at `caller` would have been bound to without us, else that of the library
 * whose path contains `provider`. Under Python, ROCm is not in the global scope. Having none is fatal. */
void *mg_library_find_next(const void *caller, const char *function, const char *provider);

/* Inside a function that stands in front of one of `provider`'s: that function, looked up once. */
#define MG_LIBRARY_NEXT(function, provider)                                                 \
    ({                                                                                      \
        static _Atomic(void *) found;                                                       \
        if (!found)                                                                         \
            found = mg_library_find_next(__builtin_return_address(0), #function, provider); \
        (__typeof__(function) *)found;                                                      \
    })
