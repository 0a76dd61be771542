/* A fat binary, as a program registers it with HIP. */
#pragma once

#include <stdint.h>

#define MG_FAT_BINARY_BUNDLE 0x48495046 /* "HIPF" */
#define MG_FAT_BINARY_KPACK 0x4b504948  /* "HIPK", with its bytes the other way round */

struct mg_fat_binary {
    uint32_t magic, version;
    const void *image;    /* An offload bundle, or a reference to .kpack archives. */
    uint64_t kpack_index; /* Which of its file's fat binaries this is. */
};
