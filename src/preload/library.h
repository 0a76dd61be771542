/* Looks into the program's libraries, to tell one build of ROCm from another. */
#pragma once

#include <stdbool.h>

/* The file of the library or program that an address lies in, or NULL. */
const char *mg_library_path(const void *address);

/* Whether the text is among that file's constants. */
bool mg_library_mentions(const void *address, const char *text);
