/* Strings on the heap, and lists of them. */
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

static char *format_list(const char *format, va_list arguments)
{
    int saved_errno = errno;
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        mg_log_fatal("out of memory");
    errno = saved_errno;
    return text;
}

char *mg_text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

void mg_text_append(char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    MG_AUTO_FREE char *end = format_list(format, arguments);
    va_end(arguments);
    MG_AUTO_FREE char *start = *text;
    *text = mg_text_format("%s%s", start ? start : "", end);
}

bool mg_text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool mg_text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool mg_text_to_number(const char *text, uint32_t *number)
{
    if (!text || !*text || text[strspn(text, "0123456789")])
        return false;
    unsigned long long value = strtoull(text, NULL, 10);
    if (value > UINT32_MAX)
        return false;
    *number = (uint32_t)value;
    return true;
}

static void write_quoted(FILE *stream, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\'", stream);
        fputc(*word, stream);
    }
    fputc('\'', stream);
}

char *mg_text_quote(const char *word)
{
    return mg_text_quote_all(MG_WORDS(word));
}

char *mg_text_quote_all(char *const *words)
{
    char *line = NULL;
    size_t length;
    FILE *stream = open_memstream(&line, &length);
    for (size_t i = 0; stream && words[i]; i++) {
        if (i)
            fputc(' ', stream);
        write_quoted(stream, words[i]);
    }
    if (!stream || fclose(stream) != 0)
        mg_log_fatal("out of memory");
    return line;
}

void mg_words_add(struct mg_words *words, const char *format, ...)
{
    words->items = mg_alloc_grow(words->items, &words->capacity, words->count + 2, sizeof(char *));
    va_list arguments;
    va_start(arguments, format);
    words->items[words->count++] = format_list(format, arguments);
    va_end(arguments);
    words->items[words->count] = NULL;
}

void mg_words_add_all(struct mg_words *words, char *const *items)
{
    for (; items && *items; items++)
        mg_words_add(words, "%s", *items);
}

bool mg_words_contain(char *const *items, const char *word)
{
    while (items && *items && strcmp(*items, word) != 0)
        items++;
    return items && *items;
}

void mg_words_free(struct mg_words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct mg_words){0};
}
