/* Strings on the heap, and lists of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"
#include "base/macros.h"

/* Release with free. */
char *mg_text_format(const char *format, ...) MG_PRINTF(1) __attribute__((returns_nonnull));

/* Adds to the end of `*text`, which is on the heap or NULL. */
void mg_text_append(char **text, const char *format, ...) MG_PRINTF(2);

bool mg_text_starts_with(const char *text, const char *prefix);
bool mg_text_ends_with(const char *text, const char *suffix);

/* Reads a whole string of decimal digits. NULL is not a number. */
bool mg_text_to_number(const char *text, uint32_t *number);

/* The word as a POSIX shell must be given it. Release with free. */
char *mg_text_quote(const char *word);

/* NULL-terminated words, each quoted, on one line. Release with free. */
char *mg_text_quote_all(char *const *words);

/* A list that owns its strings. Once it has any, `items` ends with NULL, as an argv does. */
struct mg_words {
    char **items;
    size_t count;
    size_t capacity;
};

void mg_words_add(struct mg_words *words, const char *format, ...) MG_PRINTF(2);
void mg_words_add_all(struct mg_words *words, char *const *items);
bool mg_words_contain(char *const *items, const char *word);
void mg_words_free(struct mg_words *words);

/* A NULL-terminated array of the given strings, alive until the end of the block. */
#define MG_WORDS(...) ((char *const *)(const char *const[]){__VA_ARGS__, NULL})

/* Marks a list to be released when it goes out of scope. */
#define MG_AUTO_WORDS __attribute__((cleanup(mg_words_free)))
