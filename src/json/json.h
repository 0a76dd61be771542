/* JSON for text that users gave us, which need not be UTF-8, and for whole files. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Times are rounded to milliseconds, and this many digits print them without binary noise. */
#define MG_JSON_DIGITS JSON_REAL_PRECISION(12)

/* Bytes that are not UTF-8 become U+FFFD, and NULL becomes null. */
json_t *mg_json_text(const char *text);
json_t *mg_json_words(char *const *words);
json_t *mg_json_seconds(uint64_t nanoseconds);

/* A number that is negative where there is none, and then null. */
json_t *mg_json_index(int64_t number);

/* Hexadecimal text, since readers lose the last bits of large numbers. */
json_t *mg_json_address(uint64_t address);

/* A member of an object, or NULL and 0 where it is missing or of another type. */
const char *mg_json_get_text(const json_t *object, const char *key);
uint32_t mg_json_get_number(const json_t *object, const char *key);

/* A value as one line of plain text. An array of strings shows as a command line. Release with free. */
char *mg_json_show(const json_t *value);

bool mg_json_write(const char *path, const json_t *document, struct mg_error *error);

/* Prints a document as one line on stderr, and releases it. */
void mg_json_log(json_t *document);
