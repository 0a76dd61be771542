/* A copy of the environment that nobody changes. */
#include "base/variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

static char *const *_Atomic frozen;

void mg_variables_freeze(void)
{
    struct mg_words copy = {0};
    for (char **entry = environ; entry && *entry; entry++)
        mg_words_add(&copy, "%s", *entry);
    frozen = copy.items;
}

const char *mg_variables_get(const char *name)
{
    if (!frozen)
        return getenv(name);
    size_t length = strlen(name);
    for (char *const *entry = frozen; *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

bool mg_variables_value_is_on(const char *value)
{
    return value && *value && strcmp(value, "0") != 0;
}

bool mg_variables_is_on(const char *name)
{
    return mg_variables_value_is_on(mg_variables_get(name));
}
