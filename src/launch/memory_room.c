/* Reads /proc/meminfo, and the memory controller of either version of cgroups. */
#include "launch/memory_room.h"

#include <stdlib.h>
#include <string.h>

#include "base/cgroup.h"

#define UNLIMITED (UINT64_C(1) << 62)

struct controller {
    const char *name;
    const char *limit, *usage, *swap_limit, *swap_usage, *active_files, *inactive_files;
    bool swap_includes_memory;
};

static const struct controller controllers[] = {
    {.name = "",
     .limit = "memory.max",
     .usage = "memory.current",
     .swap_limit = "memory.swap.max",
     .swap_usage = "memory.swap.current",
     .active_files = "active_file ",
     .inactive_files = "inactive_file "},
    {.name = "memory",
     .limit = "memory.limit_in_bytes",
     .usage = "memory.usage_in_bytes",
     .swap_limit = "memory.memsw.limit_in_bytes",
     .swap_usage = "memory.memsw.usage_in_bytes",
     .active_files = "total_active_file ",
     .inactive_files = "total_inactive_file ",
     .swap_includes_memory = true},
};

uint64_t mg_memory_room_field(const char *text, const char *label)
{
    for (const char *found = text; found && (found = strstr(found, label)); found++) {
        if (found != text && found[-1] != '\n')
            continue;
        char *unit;
        uint64_t number = strtoull(found + strlen(label), &unit, 10);
        return mg_text_starts_with(unit, " kB") ? number << 10 : number;
    }
    return 0;
}

/* `otherwise` stands for a missing file, and for "max". */
static uint64_t read_number(const char *directory, const char *name, uint64_t otherwise)
{
    MG_AUTO_FREE char *text = mg_cgroup_read(directory, name);
    char *end = text;
    uint64_t number = text ? strtoull(text, &end, 10) : 0;
    return end == text ? otherwise : mg_min(number, UNLIMITED);
}

static uint64_t left_of(uint64_t whole, uint64_t part)
{
    return whole - mg_min(part, whole);
}

static void apply_cgroup(struct mg_memory_room *room, const struct controller *controller,
                         const char *directory, uint64_t free_swap)
{
    uint64_t limit = read_number(directory, controller->limit, UNLIMITED);
    if (limit == UNLIMITED)
        return;
    MG_AUTO_FREE char *statistics = mg_cgroup_read(directory, "memory.stat");
    uint64_t files = mg_memory_room_field(statistics, controller->active_files) +
                     mg_memory_room_field(statistics, controller->inactive_files);
    uint64_t used = left_of(read_number(directory, controller->usage, 0), files);
    uint64_t swap_limit = read_number(directory, controller->swap_limit, UNLIMITED);
    uint64_t swapped = read_number(directory, controller->swap_usage, 0);
    if (controller->swap_includes_memory) {
        swap_limit = left_of(swap_limit, limit);
        swapped = left_of(swapped, used + files);
    }
    limit += mg_min(swap_limit, swapped + free_swap);
    uint64_t free = left_of(limit, used + swapped);
    if (free < room->free)
        *room = (struct mg_memory_room){limit, free, .is_cgroup = true};
}

struct mg_memory_room mg_memory_room_measure(const char *root)
{
    MG_AUTO_FREE char *host = mg_cgroup_read(root, "proc/meminfo");
    if (!host)
        return (struct mg_memory_room){.limit = UNLIMITED, .free = UNLIMITED};
    uint64_t free_swap = mg_memory_room_field(host, "SwapFree:");
    struct mg_memory_room room = {
        .limit = mg_memory_room_field(host, "MemTotal:") + mg_memory_room_field(host, "SwapTotal:"),
        .free = mg_memory_room_field(host, "MemAvailable:") + free_swap,
    };
    for (const struct controller *each = controllers; each < controllers + MG_COUNT(controllers); each++) {
        MG_AUTO_WORDS struct mg_words directories = mg_cgroup_list(root, each->name);
        for (size_t i = 0; i < directories.count; i++)
            apply_cgroup(&room, each, directories.items[i], free_swap);
    }
    return room;
}
