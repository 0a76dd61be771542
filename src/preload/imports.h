/* Redirects the calls of one library alone, for functions that are too common to interpose. */
#pragma once

#include <stddef.h>

struct mg_import {
    const char *name;
    void *replacement;
};

/* Changes the PLT's targets in the library that has `code`. A function that it lacks is passed over. */
void mg_imports_replace(const void *code, const struct mg_import *imports, size_t count);
