/* What a program or a library says of itself. */
#pragma once

#include "base/text.h"

/* Adds the libraries that it needs, for DT_NEEDED, or its own name, for DT_SONAME. It need not be ELF. */
void mg_doctor_add_dynamic_names(const char *path, int64_t tag, struct mg_words *names);

/* Whether the text is among its constants. */
bool mg_doctor_mentions(const char *path, const char *text);

/* Whether it has kernels, but no code for the target. `others` gets the targets that it has, and `archive`
 * the .kpack file that belongs to the target. Either may be NULL. Release them with free. */
bool mg_doctor_lacks_code(const char *path, const char *target, char **others, char **archive);
