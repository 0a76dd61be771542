/* The ELF images that code was loaded from. */
#pragma once

#include <sys/types.h>

/* Opens a path, or a URI of ROCr's loader in the process `pid`, as a file of its own. Returns -1 if it cannot
 * be read or has no table of source lines. */
int mg_image_open_with_lines(pid_t pid, const char *name);
