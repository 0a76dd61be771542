/* Groups processes by their state. */
#include "monitor/folding.h"

#include <stdlib.h>

#include "base/text.h"
#include "monitor/ranks.h"

/* Two ranks fit a screen, and what tells them apart may be the cause. */
#define MOST_UNFOLDED 2

struct member {
    uint64_t state;
    size_t index;
};

struct group {
    const struct member *members;
    size_t count;
};

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return compare(a->state, b->state) ?: compare(a->index, b->index);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return compare(a->count, b->count) ?: compare(a->members->index, b->members->index);
}

static void show_group(const struct mg_process_view *views, struct group group, char **text)
{
    mg_text_append(text, "%s", views[group.members->index].text);
    if (group.count == 1)
        return;
    json_auto_t *ranks = json_array();
    for (size_t i = 1; i < group.count; i++)
        mg_ranks_add(ranks, views[group.members[i].index].rank);
    MG_AUTO_FREE char *who = mg_ranks_text(ranks);
    int32_t shown = views[group.members->index].rank;
    if (shown >= 0 && json_array_size(ranks) == group.count - 1)
        mg_text_append(text, "\n  %s: in the same state as rank %d", who, shown);
    else
        mg_text_append(text, "\n  %zu more process%s%s%s: in the same state", group.count - 1,
                       group.count == 2 ? "" : "es", json_array_size(ranks) ? ", of " : "",
                       json_array_size(ranks) ? who : "");
}

void mg_folding_show(const struct mg_process_view *views, size_t count, char **text)
{
    MG_AUTO_FREE struct member *members = mg_alloc((count + 1) * sizeof *members);
    for (size_t i = 0; i < count; i++)
        members[i] = (struct member){views[i].state, i};
    qsort(members, count, sizeof *members, compare_members);

    MG_AUTO_FREE struct group *groups = mg_alloc((count + 1) * sizeof *groups);
    size_t group_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || count <= MOST_UNFOLDED || members[i].state != members[i - 1].state)
            groups[group_count++].members = &members[i];
        groups[group_count - 1].count++;
    }
    qsort(groups, group_count, sizeof *groups, compare_groups);
    for (size_t i = 0; i < group_count; i++)
        show_group(views, groups[i], text);
}
