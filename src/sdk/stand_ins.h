/* Libraries that wheels link and Debian lacks. A stand-in lets them load, and each of its functions says that
 * it is one and fails. Functions are an object from their names to their versions, or "". Private to this
 * module. */
#pragma once

#include <jansson.h>

#include "isa/elf.h"
#include "sdk/step.h"

/* The soname under which Debian may have the same functions, or NULL. The stand-in for such a library passes
 * its calls on. Release with free. */
char *mg_sdk_library_twin(const char *soname);

bool mg_sdk_can_stand_in(const char *soname);

/* Adds what a file imports of the library, if that can have a stand-in. */
void mg_sdk_add_imports(const struct mg_elf *elf, const char *soname, json_t *functions);

/* Whether the root's library is a stand-in, and lacks any of the functions. */
bool mg_sdk_stand_in_lacks(const char *root, const char *soname, json_t *functions);

/* Takes an object from sonames to functions. A stand-in keeps the functions that it had. */
bool mg_sdk_add_stand_ins(const struct mg_sdk_draft *draft, json_t *stand_ins);
