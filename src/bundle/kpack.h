/* GPU code that is kept outside its binary, in .kpack archives, as in TheRock's wheels. The binary has only a
 * reference: its name in the archives, and where to look for them. There is usually one for each target. */
#pragma once

#include "bundle/targets.h"

/* The ELF section that holds the reference. Such a binary's .hip_fatbin is emptied. */
#define MG_KPACK_SECTION ".rocm_kpack_ref"

#define MG_KPACK_ANY_INDEX (-1)

struct mg_kpack_reference {
    const char *binary; /* The path of the file that it is in. */
    const void *bytes;
    size_t size;
    int64_t index; /* Which of that file's fat binaries, or MG_KPACK_ANY_INDEX. */
};

/* The targets of its code in the archives that are installed. There are no names if none is. */
struct mg_bundle_targets mg_kpack_list_targets(const struct mg_kpack_reference *reference,
                                               const char *target);

/* The path where HIP first looks for the code for a target, or NULL if the reference is damaged. Release
 * with free. */
char *mg_kpack_expected_path(const struct mg_kpack_reference *reference, const char *target);
