/* Gives HIP outlines in place of large code objects, and completes each one that ROCr loads. */
#pragma once

#include "base/mapped_file.h"

/* A bundle of the outlines of a plain bundle's code objects, or NULL unless all have one. The file must then
 * stay mapped. `path` is its name or NULL, and `caller` any address in the library that has the code. */
const void *mg_outlines_bundle(struct mg_mapped_file bundle, const char *path, const void *caller);
