/* Finds the secrets in a command: by the name in front of them, by their place in a URL, by their own prefix,
 * or by being the value of a secret variable. */
#include "launch/secrets.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/secret_names.h"

#define MASK "***"
#define IDENTIFIER "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NAME IDENTIFIER ".-"
#define BLANKS " \t\r\n"
#define QUOTES "'\""
#define SHELL_SEPARATORS BLANKS ";&|<>()"
#define SHORTEST_ACCESS_TOKEN 20

/* A piece of a word. It is empty where there is no secret. */
struct span {
    const char *start;
    size_t length;
};

static bool is_one_of(char character, const char *set)
{
    return character && strchr(set, character);
}

/* The quote that a shell has open at `place`, or 0. */
static char open_quote(const char *line, const char *place)
{
    char quote = 0;
    for (const char *next = line; next < place; next++) {
        if (*next == '\\' && quote != '\'')
            next++;
        else if (*next == quote)
            quote = 0;
        else if (!quote && is_one_of(*next, QUOTES))
            quote = *next;
    }
    return quote;
}

/* One word for a shell, with its quotes. It also ends where the quote `outer` around it does. */
static size_t shell_word_length(const char *start, const char *separators, char outer)
{
    const char *end = start;
    for (char quote = 0; *end && (quote || (!is_one_of(*end, separators) && *end != outer)); end++) {
        if (*end == '\\' && end[1] && quote != '\'')
            end++;
        else if (*end == quote)
            quote = 0;
        else if (!quote && is_one_of(*end, QUOTES))
            quote = *end;
    }
    return (size_t)(end - start);
}

static struct span without_quotes(struct span value)
{
    bool is_quoted =
        value.length >= 2 && is_one_of(*value.start, QUOTES) && value.start[value.length - 1] == *value.start;
    return is_quoted ? (struct span){value.start + 1, value.length - 2} : value;
}

/* $NAME, ${NAME} and $(COMMAND) only say where a secret comes from. */
static bool is_reference(struct span value)
{
    return *value.start == '$' && value.start[-1] != '\'' &&
           (value.start[1] == '(' || 1 + strspn(value.start + 1, IDENTIFIER "{}") >= value.length);
}

/* Where the value starts in NAME=VALUE, --NAME VALUE, NAME: VALUE or "NAME": VALUE, or NULL. */
static const char *value_after(struct span name, bool *is_field)
{
    const char *end = name.start + name.length, *after_quote = end + strspn(end, "\\" QUOTES);
    *is_field = after_quote[0] == ':' && after_quote[1] != ':';
    if (*is_field)
        return after_quote + 1 + strspn(after_quote + 1, " ");
    const char *next = end + strspn(end, " \t");
    if (*next == '=')
        return next + 1 + (next > end ? strspn(next + 1, " ") : 0);
    next = after_quote + strspn(after_quote, BLANKS "\\"); /* A line may be continued. */
    return *name.start == '-' && next > after_quote && *next != '-' ? next : NULL;
}

static struct span find_value(const char *word, bool is_line, struct span name)
{
    bool is_field;
    const char *start = value_after(name, &is_field);
    if (!start)
        return (struct span){0};
    size_t before = (size_t)(name.start - word);
    char outer = open_quote(word, start);
    if (before && is_one_of(name.start[-1], "?&") && memchr(word, '?', before)) /* A URL's query. */
        return (struct span){start, strcspn(start, "&#" BLANKS QUOTES)};
    if (!is_line && strcspn(word, BLANKS QUOTES "{") >= before) /* The argument is NAME=VALUE itself. */
        return (struct span){start, strlen(start)};
    bool opens_quote =
        outer && before && name.start[-1] == outer && !is_one_of(name.start[name.length], "\\" QUOTES);
    bool opens_line = before >= 4 && mg_text_starts_with(name.start - 3, "c ");
    if (opens_quote && !opens_line && *start != outer) /* As in -H "Authorization: Bearer VALUE". */
        return (struct span){start, (size_t)(strchrnul(start, outer) - start)};
    const char *separators = is_field ? SHELL_SEPARATORS ",}" : SHELL_SEPARATORS;
    if (outer && *start == outer) { /* As in 'NAME='VALUE. */
        start++;
        outer = 0;
    }
    struct span value = without_quotes((struct span){start, shell_word_length(start, separators, outer)});
    return is_reference(value) ? (struct span){0} : value;
}

/* The password in SCHEME://USER:PASSWORD@HOST, or a token that stands for the user. */
static struct span find_in_url(const char *authority)
{
    const char *at = memrchr(authority, '@', strcspn(authority, "/" BLANKS));
    const char *colon = at ? memchr(authority, ':', (size_t)(at - authority)) : NULL;
    if (!colon && (!at || at - authority < SHORTEST_ACCESS_TOKEN))
        return (struct span){0};
    const char *start = colon ? colon + 1 : authority;
    return (struct span){start, (size_t)(at - start)};
}

/* Those of Hugging Face, GitHub, GitLab and OpenAI. Unlike a name such as hf_text_generation, they have
 * capitals. */
static bool is_access_token(const char *name)
{
    for (char *const *prefix = MG_WORDS("hf_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-");
         *prefix; prefix++)
        if (mg_text_starts_with(name, *prefix))
            return strlen(name) >= SHORTEST_ACCESS_TOKEN && !strchr(name, '.') &&
                   strpbrk(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return false;
}

static struct span find_secret_at(const char *word, bool is_line, struct span name)
{
    const char *end = name.start + name.length;
    if (mg_text_starts_with(end, "://"))
        return find_in_url(end + strlen("://"));
    MG_AUTO_FREE char *name_text = strndup(name.start, name.length);
    if (is_access_token(name_text))
        return name;
    struct span value = find_value(word, is_line, name);
    MG_AUTO_FREE char *value_text = value.length ? strndup(value.start, value.length) : NULL;
    return value_text && mg_secrets_is_secret(name_text, value_text) ? value : (struct span){0};
}

/* Adds the word to `masked`, and its secrets to `secrets`. `is_line` says that a shell will split it. */
static void mask_word(const char *word, bool is_line, struct mg_words *masked, struct mg_words *secrets)
{
    MG_AUTO_FREE char *text = NULL;
    const char *copied = word;
    for (const char *next = word; *(next += strcspn(next, NAME));) {
        struct span name = {next, strspn(next, NAME)}, secret = find_secret_at(word, is_line, name);
        next += name.length;
        if (!secret.length)
            continue;
        mg_words_add(secrets, "%.*s", (int)secret.length, secret.start);
        mg_text_append(&text, "%.*s" MASK, (int)(secret.start - copied), copied);
        next = copied = secret.start + secret.length;
    }
    mg_words_add(masked, "%s%s", text ? text : "", copied);
}

static void collect_variables(char *const *assignments, struct mg_words *secrets)
{
    for (; assignments && *assignments; assignments++) {
        const char *equals = strchr(*assignments, '=');
        MG_AUTO_FREE char *name = equals ? strndup(*assignments, (size_t)(equals - *assignments)) : NULL;
        if (name && mg_secrets_is_secret(name, equals + 1))
            mg_words_add(secrets, "%s", equals + 1);
    }
}

static int longest_first(const void *left, const void *right)
{
    size_t a = strlen(*(char *const *)left), b = strlen(*(char *const *)right);
    return (a < b) - (a > b);
}

static struct mg_words find_secrets(const struct mg_job *job, struct mg_words *masked)
{
    struct mg_words secrets = {0};
    for (char *const *word = job->command; *word; word++) {
        const char *previous = word > job->command ? word[-1] : "";
        bool is_option = previous[0] == '-' && !previous[strspn(previous, NAME)];
        if (is_option && **word != '-' && mg_secrets_is_secret(previous, *word)) {
            mg_words_add(&secrets, "%s", *word);
            mg_words_add(masked, MASK);
        } else {
            bool follows_dash_c = is_option && previous[1] != '-' && mg_text_ends_with(previous, "c");
            mask_word(*word, word == job->command ? job->shell_command : follows_dash_c, masked, &secrets);
        }
    }
    collect_variables(environ, &secrets);
    collect_variables(job->settings, &secrets);
    if (secrets.count) /* One may be a part of another. */
        qsort(secrets.items, secrets.count, sizeof *secrets.items, longest_first);
    return secrets;
}

static void mask_values(char *text, const struct mg_words *secrets)
{
    for (size_t i = 0; i < secrets->count && strlen(secrets->items[i]) >= MG_SHORTEST_SECRET; i++) {
        for (char *found = text; (found = strstr(found, secrets->items[i]));) {
            const char *rest = found + strlen(secrets->items[i]);
            found = mempcpy(found, MASK, strlen(MASK));
            memmove(found, rest, strlen(rest) + 1);
        }
    }
}

struct mg_words mg_secrets_mask_command(const struct mg_job *job)
{
    struct mg_words masked = {0};
    MG_AUTO_WORDS struct mg_words secrets = find_secrets(job, &masked);
    for (size_t i = 0; i < masked.count; i++)
        mask_values(masked.items[i], &secrets);
    return masked;
}

void mg_secrets_mask_text(const struct mg_job *job, char *text)
{
    MG_AUTO_WORDS struct mg_words masked = {0};
    MG_AUTO_WORDS struct mg_words secrets = find_secrets(job, &masked);
    mask_values(text, &secrets);
}
