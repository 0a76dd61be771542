/* JSON that people write: read as their editors save it, with errors that give the line and the cause. */
#pragma once

#include <jansson.h>

#include "base/error.h"

struct mg_json_source {
    const char *origin; /* Names it in errors. */
    const char *text;
    size_t length;
    json_t *root;
};

/* The text of a file, or of stdin for NULL. NULL if it has more than `most` bytes. Release with free. */
char *mg_json_read_source(const char *path, size_t most, size_t *length, struct mg_error *error);

/* Returns the root, which the caller owns, and keeps it in `source` too. NULL after a mistake. */
json_t *mg_json_parse_source(struct mg_json_source *source, struct mg_error *error);

/* The line of a member of an object, or else of the object or array itself. `key` may be NULL. */
unsigned mg_json_line_of(const struct mg_json_source *source, const json_t *object, const char *key);

/* Reads 4, 4.0, "4" or "0x4". */
bool mg_json_read_whole_number(const json_t *value, uint64_t *number);
