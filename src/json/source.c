/* Parses a person's JSON, explains what is wrong with it, and finds the line of a value. */
#include "json/source.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define INVISIBLE "here is an invisible character: remove it"
#define NOT_FINITE "JSON has no NaN or Infinity: give a number, or leave the field out"
#define PYTHON_WORD "JSON writes True, False and None as true, false and null"
#define BLANKS " \t\r\n"

char *mg_json_read_source(const char *path, size_t most, size_t *length, struct mg_error *error)
{
    FILE *file = path ? fopen(path, "re") : stdin;
    const char *name = path ? path : "stdin";
    char *text = mg_alloc(most + 1);
    *length = file ? fread(text, 1, most + 1, file) : 0;
    bool whole = file && !ferror(file)
                     ? *length <= most ||
                           mg_error_set(error, "%s is too large: it may have at most %zu bytes", name, most)
                     : mg_error_set(error, "cannot read %s: %m", name);
    if (file && path)
        fclose(file);
    if (whole)
        return text;
    free(text);
    return NULL;
}

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* What people who are used to other formats write, known by the parser's complaint. */
static const char *explain(const struct mg_json_source *source, const json_error_t *problem)
{
    static const char *const causes[][2] = {
        {"unable to decode byte", "this is not UTF-8 text: save it in that encoding"},
        {"near '/'", "JSON has no comments: remove this one"},
        {"near '#'", "JSON has no comments: remove this one"},
        {"near '''", "JSON puts text in double quotes, not in single ones"},
        {"near '\xe2\x80\x9c'", "JSON puts text in plain double quotes, not in curly ones"},
        {"near '\xe2\x80\x9d'", "JSON puts text in plain double quotes, not in curly ones"},
        {"near '\xc2\xa0'", "here is a no-break space: replace it with a plain one"},
        {"near '`'", "this is Markdown: remove the lines of ```"},
        {"invalid escape", "a backslash in text has to be written twice"},
        {"'[' or '{' expected near end of file", "the file is empty"},
        {"near end of file", "the file ends before its brackets are closed"},
        {"premature end of input", "the file ends inside a text: close its quotes"},
        {"unexpected newline", "the line ends inside a text: close its quotes, or write \\n for a new line"},
        {"control character", "text cannot hold a tab or another control character: write \\t for a tab"},
        {"JSON_ALLOW_NUL", "text cannot hold \\u0000: remove it"},
        {"NUL byte in object key", "text cannot hold \\u0000: remove it"},
        {"invalid Unicode", "a \\u escape is half of a surrogate pair: write the character itself"},
        {"invalid token near 'NaN", NOT_FINITE},
        {"invalid token near 'Inf", NOT_FINITE},
        {"invalid token near 'True", PYTHON_WORD},
        {"invalid token near 'False", PYTHON_WORD},
        {"invalid token near 'None", PYTHON_WORD},
        {"maximum parsing depth", "the brackets are nested too deeply"},
        {"near '" BYTE_ORDER_MARK "'", INVISIBLE},
        {"near '\xe2\x80\x8b'", INVISIBLE},
    };
    for (size_t i = 0; i < MG_COUNT(causes); i++)
        if (strstr(problem->text, causes[i][0]))
            return causes[i][1];
    size_t end = mg_min((size_t)problem->position, source->length);
    if (end && iscntrl((unsigned char)source->text[end - 1]))
        return INVISIBLE;
    if (end && is_one_of(source->text[--end], "]}")) {
        while (end && is_one_of(source->text[end - 1], BLANKS))
            end--;
        if (end && source->text[end - 1] == ',')
            return "JSON allows no comma before a closing bracket: remove it";
    }
    return *problem->text ? problem->text : "this is not valid JSON";
}

json_t *mg_json_parse_source(struct mg_json_source *source, struct mg_error *error)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (source->length >= mark && memcmp(source->text, BYTE_ORDER_MARK, mark) == 0) {
        source->text += mark;
        source->length -= mark;
    }
    if (memchr(source->text, '\0', source->length)) { /* As in UTF-16. */
        mg_error_set(error, "%s is not UTF-8 text: save it in that encoding", source->origin);
        return source->root = NULL;
    }
    json_error_t problem;
    source->root = json_loadb(source->text, source->length, JSON_REJECT_DUPLICATES, &problem);
    if (!source->root)
        mg_error_set(error, "%s:%d: %s", source->origin, problem.line, explain(source, &problem));
    return source->root;
}

/* The parser keeps no positions, but it keeps the order. So this counts the keys and values that come before
 * the wanted one, and line_of_item finds that many in the text. */
// NOLINTNEXTLINE(misc-no-recursion): the parser limits the depth.
static bool count_items_before(json_t *value, const json_t *object, const char *key, size_t *count)
{
    if (value == object && !json_object_get(object, key))
        return true;
    ++*count;
    size_t index;
    const char *name;
    json_t *inner;
    json_array_foreach (value, index, inner)
        if (count_items_before(inner, object, key, count))
            return true;
    json_object_foreach (value, name, inner) {
        if (value == object && strcmp(name, key) == 0)
            return true;
        ++*count;
        if (count_items_before(inner, object, key, count))
            return true;
    }
    return false;
}

static unsigned line_of_item(const struct mg_json_source *source, size_t count)
{
    unsigned line = 1;
    for (const char *next = source->text, *end = next + source->length; next < end;) {
        char first = *next++;
        line += first == '\n';
        if (is_one_of(first, BLANKS ",:]}"))
            continue;
        if (count-- == 0)
            break;
        if (first == '"') {
            while (*next != '"')
                next += *next == '\\' ? 2 : 1;
            next++;
        } else if (!is_one_of(first, "[{")) {
            while (!is_one_of(*next, BLANKS ",]}"))
                next++;
        }
    }
    return line;
}

unsigned mg_json_line_of(const struct mg_json_source *source, const json_t *object, const char *key)
{
    size_t count = 0;
    return count_items_before(source->root, object, key, &count) ? line_of_item(source, count) : 1;
}

bool mg_json_read_whole_number(const json_t *value, uint64_t *number)
{
    if (json_is_number(value)) {
        double real = json_number_value(value);
        if (real < 0 || real >= 0x1p63)
            return false;
        *number = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real;
        return (double)*number == real;
    }
    const char *text = json_string_value(value);
    if (!text || !isdigit((unsigned char)*(text += strspn(text, " "))))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return !end[strspn(end, " ")] && !errno;
}
