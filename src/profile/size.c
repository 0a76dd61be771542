/* Reads sizes as people write them. */
#include <ctype.h>
#include <string.h>

#include "profile/load.h"

bool mg_profile_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    uint64_t digits = 0;
    uint64_t scale = 1;
    if (!isdigit((unsigned char)*text))
        return false;
    for (bool fraction = false;; text++) {
        if (*text == '.' && !fraction && isdigit((unsigned char)text[1])) {
            fraction = true;
            continue;
        }
        if (!isdigit((unsigned char)*text))
            break;
        if (__builtin_mul_overflow(digits, 10, &digits) ||
            __builtin_add_overflow(digits, *text - '0', &digits) ||
            __builtin_mul_overflow(scale, fraction ? 10 : 1, &scale))
            return false;
    }
    text += strspn(text, " ");

    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit)
        text++;
    if (*text && strcasecmp(text, "B") != 0 && !(unit && strcasecmp(text, "iB") == 0))
        return false;
    if (!unit && scale > 1)
        return false;
    unsigned __int128 value = ((unsigned __int128)digits << (unit ? 10 * (unit - units + 1) : 0)) / scale;
    *bytes = (uint64_t)value;
    return value <= UINT64_MAX;
}
