/* JSON for text that users gave us, and for whole files. */
#include "json/json.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/path.h"

/* The length of the UTF-8 character at the start of `text`, or 0. jansson is the judge. */
static size_t character_length(const char *text)
{
    unsigned char first = (unsigned char)*text;
    if (first < 0x80)
        return 1;
    size_t length = strnlen(text, 2 + (first >= 0xe0) + (first >= 0xf0));
    json_t *character = json_stringn(text, length);
    bool valid = character != NULL;
    json_decref(character);
    return valid ? length : 0;
}

json_t *mg_json_text(const char *text)
{
    if (!text)
        return json_null();
    static const char replacement[] = "\xef\xbf\xbd";
    MG_AUTO_FREE char *valid = mg_alloc(strlen(text) * strlen(replacement) + 1);
    for (char *end = valid; *text;) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    return json_string(valid);
}

json_t *mg_json_words(char *const *words)
{
    json_t *array = json_array();
    for (; words && *words; words++)
        json_array_append_new(array, mg_json_text(*words));
    return array;
}

json_t *mg_json_seconds(uint64_t nanoseconds)
{
    uint64_t milliseconds = nanoseconds / 1000000;
    return json_real((double)milliseconds / 1000);
}

json_t *mg_json_index(int64_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

json_t *mg_json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

const char *mg_json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

uint32_t mg_json_get_number(const json_t *object, const char *key)
{
    return (uint32_t)json_integer_value(json_object_get(object, key));
}

char *mg_json_show(const json_t *value)
{
    char *text;
    if (json_is_array(value)) {
        MG_AUTO_WORDS struct mg_words words = {0};
        for (size_t i = 0; i < json_array_size(value); i++)
            mg_words_add(&words, "%s", json_string_value(json_array_get(value, i)));
        text = mg_text_quote_all(words.items);
    } else if (json_is_string(value) || json_is_null(value)) {
        text = mg_text_format("%s", json_is_null(value) ? "" : json_string_value(value));
    } else {
        text = json_dumps(value, JSON_ENCODE_ANY | MG_JSON_DIGITS);
    }
    for (char *character = text; *character; character++)
        if (iscntrl((unsigned char)*character))
            *character = ' ';
    return text;
}

bool mg_json_write(const char *path, const json_t *document, struct mg_error *error)
{
    MG_AUTO_FREE char *text = json_dumps(document, JSON_INDENT(2) | MG_JSON_DIGITS);
    mg_text_append(&text, "\n");
    return mg_path_write(path, text, error);
}

void mg_json_log(json_t *document)
{
    MG_AUTO_FREE char *text = json_dumps(document, MG_JSON_DIGITS);
    fprintf(stderr, "%s\n", text);
    json_decref(document);
}
