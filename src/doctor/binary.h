/* What a program or a library says of itself. */
#pragma once

#include "base/text.h"

/* The libraries that it names. Empty for a file that is not ELF. */
struct mg_words mg_doctor_needed_libraries(const char *path);

/* Whether the text is among its constants. */
bool mg_doctor_mentions(const char *path, const char *text);

/* If it has GPU code, but none for the target: the targets that it has. Else NULL. Release with free. */
char *mg_doctor_other_targets(const char *path, const char *target);
