/* Reads files of suppressions, and matches findings against them. */
#include "finding/suppressions.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "finding/kernel_name.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define ANONYMOUS "(anonymous namespace)"

enum {
    MOST_BYTES = 1 << 20,
};

/* Only `*` is special, since the names of kernels are full of brackets. */
static bool matches(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* A fault or a hang stops the program whether it is shown or not. */
static bool can_be_suppressed(enum mg_finding_kind kind)
{
    return !mg_words_contain(MG_WORDS("fault", "hang", "inject"), mg_finding_kind_info(kind)->check);
}

static bool names_kind(const char *pattern, enum mg_finding_kind kind)
{
    const struct mg_finding_kind_info *info = mg_finding_kind_info(kind);
    return matches(pattern, info->name) || strcmp(pattern, info->check) == 0;
}

static bool check_kind(const char *pattern, struct mg_error *error)
{
    bool is_known = false;
    MG_AUTO_FREE char *choices = NULL;
    for (enum mg_finding_kind kind = 0; kind < MG_FINDING_KINDS; kind++) {
        if (can_be_suppressed(kind) && names_kind(pattern, kind))
            return true;
        is_known |= names_kind(pattern, kind);
        if (can_be_suppressed(kind))
            mg_text_append(&choices, ", %s", mg_finding_kind_info(kind)->name);
    }
    return is_known ? mg_error_set(error, "'%s' cannot be suppressed: it stops the program", pattern)
                    : mg_error_set(error, "unknown kind '%.40s' (choose from *, the name of a check%s)",
                                   pattern, choices);
}

static char *trim(char *text)
{
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t");
}

/* The name of a lambda has a `#` too, but never after a space. */
static char *drop_comment(char *line)
{
    char *mark = strchrnul(line, '#');
    while (*mark && mark > line && !isblank((unsigned char)mark[-1]))
        mark = strchrnul(mark + 1, '#');
    *mark = '\0';
    return line;
}

/* In a name, one of these would keep the entry from ever matching, with nothing to show why. */
static bool check_characters(const char *entry, struct mg_error *error)
{
    static const char *const strays[][2] = {
        {"\xc2\xa0", "a no-break space: replace it with a plain one"},
        {"\x1b", "a terminal's colour code: remove it"},
        {"\xe2\x80\x8b", "an invisible character: type the line again"},
        {BYTE_ORDER_MARK, "an invisible character: type the line again"},
    };
    for (size_t i = 0; i < MG_COUNT(strays); i++)
        if (strstr(entry, strays[i][0]))
            return mg_error_set(error, "here is %s", strays[i][1]);
    return true;
}

static bool read_line(struct mg_suppressions *list, char *line, struct mg_error *error)
{
    char *name = trim(drop_comment(line));
    if (!*name)
        return true;
    if (!check_characters(name, error))
        return false;
    char *kind = trim(strsep(&name, ":"));
    if (!name || !*kind || !*(name = trim(name)))
        return mg_error_set(error, "an entry is KIND:NAME, such as lds-race:my_kernel");
    for (char *letter = kind; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (!check_kind(kind, error))
        return false;
    list->items = mg_alloc_grow(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    list->items[list->count++] =
        (struct mg_suppression){mg_text_format("%s", kind), mg_text_format("%s", name)};
    return true;
}

bool mg_suppressions_read(struct mg_suppressions *list, const char *path, struct mg_error *error)
{
    MG_AUTO_FREE char *text = mg_alloc(MOST_BYTES + 2);
    FILE *file = fopen(path, "re");
    size_t length = file ? fread(text, 1, MOST_BYTES + 1, file) : 0;
    bool is_read = (file && !ferror(file)) || mg_error_set(error, "cannot read %s: %m", path);
    if (file)
        fclose(file);
    if (!is_read)
        return false;
    if (length > MOST_BYTES)
        return mg_error_set(error, "%s is too large: it may have at most %d bytes", path, MOST_BYTES);
    if (strlen(text) != length)
        return mg_error_set(error, "%s is not UTF-8 text, since it has a NUL byte: save it in that encoding",
                            path);

    char *line = text;
    for (unsigned number = 1; *line; number++) {
        if (mg_text_starts_with(line, BYTE_ORDER_MARK)) /* Files may have been joined with cat. */
            line += strlen(BYTE_ORDER_MARK);
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (mg_text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        struct mg_error cause;
        if (!read_line(list, line, &cause))
            return mg_error_set(error, "%s:%u: %s", path, number, cause.text);
        line = next;
    }
    return true;
}

void mg_suppressions_free(struct mg_suppressions *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].kind);
        free(list->items[i].name);
    }
    free(list->items);
    *list = (struct mg_suppressions){0};
}

/* `names` are all those of one kernel or call. The first is the one that reports show. */
static bool covers(const struct mg_suppressions *list, enum mg_finding_kind kind,
                   const struct mg_words *names, struct mg_words *entries)
{
    if (!can_be_suppressed(kind))
        return false;
    MG_AUTO_FREE char *entry = mg_text_format("%s:%s", mg_finding_kind_info(kind)->name, names->items[0]);
    if (!mg_words_contain(entries->items, entry))
        mg_words_add(entries, "%s", entry);
    for (size_t i = 0; i < list->count; i++)
        for (size_t n = 0; n < names->count && names_kind(list->items[i].kind, kind); n++)
            if (matches(list->items[i].name, names->items[n]))
                return true;
    return false;
}

/* "scale.hip:14" also goes by "scale.hip", and "libfoo.so+0x1a" by "libfoo.so". */
static void add_place(struct mg_words *names, const char *place)
{
    const char *end = strchr(place, ':') ?: strrchr(place, '+');
    mg_words_add(names, "%s", place);
    if (end)
        mg_words_add(names, "%.*s", (int)(end - place), place);
}

/* "void ns::scale<float>(float*)" also goes by "ns::scale". */
static void add_kernel(struct mg_words *names, const char *kernel)
{
    MG_AUTO_FREE char *shown = mg_kernel_name_shorten(kernel);
    const char *start = kernel + (mg_text_starts_with(kernel, "void ") ? strlen("void ") : 0), *end = start;
    while (mg_text_starts_with(end += strcspn(end, "<("), ANONYMOUS))
        end += strlen(ANONYMOUS);
    mg_words_add_all(names, MG_WORDS(shown, kernel));
    mg_words_add(names, "%.*s", (int)(end - start), start);
}

bool mg_suppressions_name_kernel(char *pattern, const char *kernel)
{
    MG_AUTO_WORDS struct mg_words names = {0};
    add_kernel(&names, kernel);
    for (size_t i = 0; i < names.count; i++)
        if (matches(trim(pattern), names.items[i]))
            return true;
    return false;
}

/* Every kernel must be covered, since a race between a library's and the user's own is the user's to see. */
bool mg_suppressions_cover(const struct mg_suppressions *list, const struct mg_finding *finding,
                           char *const *sources, struct mg_words *entries)
{
    unsigned kernels = 0, covered = 0;
    for (uint32_t i = 0; i < finding->site_count; i++) {
        if (finding->sites[i].on_host)
            continue;
        MG_AUTO_WORDS struct mg_words names = {0};
        add_kernel(&names, finding->sites[i].kernel);
        if (sources[i])
            add_place(&names, sources[i]);
        kernels++;
        covered += covers(list, finding->kind, &names, entries);
    }
    if (kernels)
        return covered == kernels;
    MG_AUTO_WORDS struct mg_words places = {0};
    if (finding->site_count) {
        MG_AUTO_FREE char *place = mg_site_place_text(&finding->sites[0].place, sources[0]);
        mg_words_add(&places, "%s", place);
    }
    return mg_suppressions_cover_calls(list, finding->kind, &places, entries);
}

bool mg_suppressions_cover_calls(const struct mg_suppressions *list, enum mg_finding_kind kind,
                                 const struct mg_words *places, struct mg_words *entries)
{
    bool are_covered = true;
    /* A finding with no place at all is covered only by the name `*`. */
    for (size_t i = 0; i < mg_max(places->count, 1); i++) {
        MG_AUTO_WORDS struct mg_words names = {0};
        add_place(&names, places->count ? places->items[i] : "*");
        are_covered &= covers(list, kind, &names, entries);
    }
    return are_covered;
}
