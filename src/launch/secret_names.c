/* Judges a name by its words. Machine learning has many harmless tokens and keys. */
#include "launch/secret_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"

/* Patterns for one word of a name, in lower case. */
#define CERTAIN "*secret*", "*passw*", "passphrase", "*credential*", "*apikey", "authorization", "cookie"
#define DOUBTFUL "*token*", "*key*", "*auth*", "pass", "pat", "creds", "sig", "signature"
#define LOOKALIKES "*tokeni[sz]*", "author", "authors", "xauthority", "keyword*", "keypoint*", "keyboard"

/* These make a doubtful word harmless, as in --max-tokens, --eos-token and --text-key, unless the value is as
 * long as a generated secret. */
#define TOKEN_QUALIFIERS \
    "max", "min", "num", "per", "eos", "bos", "pad", "unk", "sep", "cls", "mask", "stop", "special"
#define KEY_QUALIFIERS "num", "public", "sort", "cache", "text", "label", "json", "input", "output"
#define GENERATED_LENGTH 16

/* As the last word, these say that the value is about a secret: --password-file, SSH_AUTH_SOCK. */
#define ATTRIBUTES \
    "file", "path", "dir", "sock", "name", "type", "mode", "method", "len", "length", "size", "stdin"

/* Splits HF_TOKEN, --api-key, wandb.key and apiKey. */
static struct mg_words split_name(const char *name)
{
    struct mg_words words = {0};
    for (const char *start = name; *start;) {
        int length = 0;
        while (isalpha((unsigned char)start[length]) && !(length && isupper((unsigned char)start[length]) &&
                                                          islower((unsigned char)start[length - 1])))
            length++;
        if (length)
            mg_words_add(&words, "%.*s", length, start);
        start += length ? length : 1;
    }
    return words;
}

static bool matches(const char *word, char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, word, FNM_CASEFOLD) != 0)
        patterns++;
    return *patterns != NULL;
}

static bool any_matches(const struct mg_words *words, char *const *patterns)
{
    for (size_t i = 0; i < words->count; i++)
        if (matches(words->items[i], patterns) && !matches(words->items[i], MG_WORDS(LOOKALIKES)))
            return true;
    return false;
}

bool mg_secrets_is_secret(const char *name, const char *value)
{
    MG_AUTO_WORDS struct mg_words words = split_name(name);
    if (!words.count || matches(value, MG_WORDS("", "0", "1", "true", "false", "none")))
        return false;
    const char *last = words.items[words.count - 1];
    if (matches(last, MG_WORDS(ATTRIBUTES)))
        return false;
    if (any_matches(&words, MG_WORDS(CERTAIN)) || (words.count > 1 && matches(last, MG_WORDS("pwd"))))
        return true;
    if (!any_matches(&words, MG_WORDS(DOUBTFUL)))
        return false;
    bool is_token = any_matches(&words, MG_WORDS("*token*"));
    if (any_matches(&words, is_token ? MG_WORDS(TOKEN_QUALIFIERS) : MG_WORDS(KEY_QUALIFIERS)) &&
        (strlen(value) < GENERATED_LENGTH || *value == '<'))
        return false;
    if (matches(last, MG_WORDS("*token")) ||
        (matches(last, MG_WORDS("key")) && any_matches(&words, MG_WORDS("api", "access", "private"))))
        return true;
    bool is_count = is_token && !value[strspn(value, "0123456789._,e+-")];
    return strlen(value) >= MG_SHORTEST_SECRET && !is_count;
}
