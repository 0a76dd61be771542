/* A user's list of findings that are known, and are not to be shown or to fail a run. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "finding/finding.h"

#define MG_SUPPRESSIONS_VARIABLE "MORGANA_SUPPRESSIONS"

struct mg_suppressions {
    struct mg_suppression {
        char *kind, *name; /* Both are patterns. */
    } * items;
    size_t count, capacity;
};

/* Adds the entries of a file. */
bool mg_suppressions_read(struct mg_suppressions *list, const char *path, struct mg_error *error);
void mg_suppressions_free(struct mg_suppressions *list);

/* Whether the NAME of an entry stands for a kernel. Spaces around it are cut off. */
bool mg_suppressions_name_kernel(char *pattern, const char *kernel);

/* Returns whether a finding is suppressed, and adds to `entries` the lines that would suppress it.
 * `sources` is as mg_finding_text takes it. */
bool mg_suppressions_cover(const struct mg_suppressions *list, const struct mg_finding *finding,
                           char *const *sources, struct mg_words *entries);

/* The same for a finding that is about calls on the host. `places` are such as "main.hip:47". */
bool mg_suppressions_cover_calls(const struct mg_suppressions *list, enum mg_finding_kind kind,
                                 const struct mg_words *places, struct mg_words *entries);
