/* Profiles. One that is accepted must survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "profile/load.h"

const unsigned fuzz_rounds = 30000;

static char *as_text(const struct mg_profile *profile)
{
    json_t *json = mg_profile_to_json(profile);
    char *text = json_dumps(json, 0);
    json_decref(json);
    FUZZ_REQUIRE(text);
    return text;
}

bool fuzz_try(const uint8_t *bytes, size_t size)
{
    struct mg_error error = {""};
    struct mg_profile profile, again;
    if (!mg_profile_parse((const char *)bytes, size, "input", &profile, &error)) {
        FUZZ_REQUIRE(strstr(error.text, "input"));
        return false;
    }
    char *first = as_text(&profile);
    FUZZ_REQUIRE(mg_profile_parse(first, strlen(first), "output", &again, &error));
    char *second = as_text(&again);
    FUZZ_REQUIRE(strcmp(first, second) == 0);
    free(first);
    free(second);
    return true;
}

void fuzz_examples(fuzz_example_sink *add)
{
    static const char derived[] =
        "\xef\xbb\xbf{\"version\": 1,\r\n\"name\": \"small\", \"base\": \"MI350X\", \"vram\": \"16GiB\"}";
    add(derived, strlen(derived));
    static const char *const names[] = {"mi300x", "strix-halo"};
    for (size_t i = 0; i < MG_COUNT(names); i++) {
        struct mg_profile profile;
        FUZZ_REQUIRE(mg_profile_load(names[i], &profile, &(struct mg_error){""}));
        char *text = as_text(&profile);
        add(text, strlen(text));
        free(text);
    }
}
