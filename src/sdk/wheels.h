/* What the wheels in a virtual environment expect of a ROCm machine, and a root lacks. */
#pragma once

#include <jansson.h>

#include "base/text.h"

struct mg_sdk_needs {
    struct mg_words packages;
    struct mg_words libraries; /* The sonames that the packages and stand-ins are to supply. */
    struct mg_words headers;   /* That Debian lacks, or has only in part. */
    json_t *stand_ins;         /* For each soname, an object from its functions to their versions. */
    char *python;              /* The host's interpreter that the environment was made from, or NULL. */
};

/* `venv` may be NULL. This must look from the host. */
struct mg_sdk_needs mg_sdk_find_needs(const char *venv, const char *root);
void mg_sdk_needs_free(struct mg_sdk_needs *needs);

/* Whether a function would be in one of the stand-ins. */
bool mg_sdk_needs_function(const struct mg_sdk_needs *needs, const char *name);

/* All of them in words, or NULL if there are none. Release with free. */
char *mg_sdk_describe_needs(const struct mg_sdk_needs *needs);

/* Whether a file's name is that of a library of ROCm. */
bool mg_sdk_is_rocm_library(const char *path);
