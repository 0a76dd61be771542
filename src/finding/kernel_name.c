/* Shortens demangled names. */
#include "finding/kernel_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    LONGEST = 100,
};

/* How many levels of template arguments are kept, and how many on each level. */
struct limits {
    unsigned depth, width;
};

struct span {
    const char *start, *end;
};

static bool starts_with(struct span text, const char *prefix)
{
    return (size_t)(text.end - text.start) >= strlen(prefix) && mg_text_starts_with(text.start, prefix);
}

/* The first of `stops` that is outside all brackets, or the end. */
static const char *find_outside(struct span text, const char *stops)
{
    unsigned depth = 0;
    for (; text.start < text.end && (depth || !strchr(stops, *text.start)); text.start++)
        if (strchr("<({[", *text.start))
            depth++;
        else if (depth && strchr(">)}]", *text.start))
            depth--;
    return text.start;
}

static const char *identifier_end(struct span text)
{
    while (text.start < text.end && (isalnum((unsigned char)*text.start) || *text.start == '_'))
        text.start++;
    return text.start;
}

/* The last part of a qualified name that somebody chose: a lambda goes by the function that it is in. */
static struct span last_named_part(struct span text)
{
    struct span chosen = {text.end, text.end};
    for (struct span part = text; part.start < text.end; part.start = part.end + 1) {
        part.end = find_outside((struct span){part.start, text.end}, ": ");
        if (identifier_end(part) > part.start && !isdigit((unsigned char)*part.start) &&
            !starts_with(part, "operator(") && !starts_with(part, "const"))
            chosen = part;
    }
    return chosen;
}

static bool tells_nothing(struct span argument)
{
    return starts_with(argument, "std::") || starts_with(argument, "true") ||
           starts_with(argument, "false") || starts_with(argument, "void") || *argument.start == '(';
}

/* NULL if nothing is left of it. */
static char *shorten(struct span text,
                     struct limits limits) // NOLINT(misc-no-recursion): the depth bounds it.
{
    struct span part = last_named_part(text);
    const char *end = identifier_end(part);
    if (end == part.start)
        return NULL;
    char *result = mg_text_format("%s%.*s", starts_with(text, "unsigned ") ? "unsigned " : "",
                                  (int)(end - part.start), part.start);
    if (!limits.depth-- || end == part.end || *end != '<')
        return result;

    MG_AUTO_WORDS struct mg_words kept = {0};
    for (struct span argument = {.end = end}; argument.end < part.end && *argument.end != '>';) {
        argument.start = argument.end + 1 + strspn(argument.end + 1, " ");
        argument.end = find_outside((struct span){argument.start, part.end}, ",>");
        bool is_anonymous = starts_with(argument, "(anonymous");
        MG_AUTO_FREE char *word = !is_anonymous && tells_nothing(argument) ? NULL : shorten(argument, limits);
        if (word && kept.count < limits.width && !(kept.count && mg_words_contain(kept.items, word)))
            mg_words_add(&kept, "%s", word);
    }
    for (size_t i = 0; i < kept.count; i++)
        mg_text_append(&result, "%s%s%s", i ? ", " : "<", kept.items[i], i + 1 == kept.count ? ">" : "");
    return result;
}

char *mg_kernel_name_shorten(const char *name)
{
    /* Functors come first, and helpers such as offset calculators last. */
    static const struct limits attempts[] = {{6, 8}, {6, 2}, {4, 2}, {3, 2}, {2, 2}, {1, 2}};
    size_t length = strlen(name);
    char *best = mg_text_format("%s", name);
    for (size_t i = 0; i < MG_COUNT(attempts) && strlen(best) > LONGEST; i++) {
        char *shorter = shorten((struct span){name, name + length}, attempts[i]);
        if (shorter) {
            free(best);
            best = shorter;
        }
    }
    if (strlen(best) > LONGEST)
        memcpy(best + LONGEST - strlen("..."), "...", sizeof "...");
    return best;
}
