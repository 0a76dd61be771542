/* Builds sets of ranks, and puts them into words. */
#include "monitor/ranks.h"

#include "base/text.h"

void mg_ranks_add(json_t *ranks, int64_t rank)
{
    size_t place = 0;
    for (size_t end = json_array_size(ranks); place < end;) {
        size_t middle = (place + end) / 2;
        if (json_integer_value(json_array_get(ranks, middle)) <= rank)
            place = middle + 1;
        else
            end = middle;
    }
    if (rank >= 0 && (place == 0 || json_integer_value(json_array_get(ranks, place - 1)) != rank))
        json_array_insert_new(ranks, place, json_integer(rank));
}

char *mg_ranks_text(const json_t *ranks)
{
    size_t count = json_array_size(ranks);
    char *text = mg_text_format("rank%s", count == 1 ? "" : "s");
    for (size_t start = 0, end; start < count; start = end) {
        json_int_t first = json_integer_value(json_array_get(ranks, start));
        for (end = start + 1; end < count; end++)
            if (json_integer_value(json_array_get(ranks, end)) != first + (json_int_t)(end - start))
                break;
        mg_text_append(&text, "%s %lld", start ? "," : "", first);
        if (end - start > 1)
            mg_text_append(&text, "-%lld", first + (json_int_t)(end - start - 1));
    }
    return text;
}
