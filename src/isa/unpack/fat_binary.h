/* The code objects in a file of any kind that holds them. In the library mg_isa_unpack. */
#pragma once

#include "isa/code_object.h"

/* The object lasts for the call only. Returning false, with the error set, ends the walk. */
typedef bool mg_code_object_visitor(const struct mg_code_object *object, void *context,
                                    struct mg_error *error);

/* Takes a code object, offload bundles (compressed or not), or a host ELF file with a .hip_fatbin section. */
bool mg_isa_visit_code_objects(const void *image, size_t size, mg_code_object_visitor *visit, void *context,
                               struct mg_error *error);
