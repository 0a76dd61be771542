/* Grows the tree of logs, and judges each new one byte by byte. */
#include "check/race/lds_log.h"

#include <string.h>

#include "base/alloc.h"
#include "check/checkers.h"
#include "wave/tlb.h"

enum {
    MOST_BRANCHES = 256,
    SEVERAL_WAVES = UINT8_MAX,
};

/* A copy of what the code knows, since a log may outlive that. */
struct site {
    const void *key;
    uint64_t pc;
    uint32_t previous, bytes;
    bool writes;
    uint32_t offsets[]; /* For each work-item, and then as many as a narrow wave lacks. */
};

/* A log's last access. */
struct entry {
    const void *key;
    uint32_t base, waves;
    uint32_t first_longer, next_branch; /* The logs that go on from it, the latest used first. */
    uint32_t shorter, site;
    uint32_t all_waves;
    bool has_writes, races;
    uint64_t lanes[]; /* For each wave. */
};

static void *at(const struct mg_lds_logs *logs, uint32_t place)
{
    return (void *)&logs->words[place];
}

/* Returns 0 if there is no room. */
static uint32_t allocate(struct mg_lds_logs *logs, size_t size)
{
    uint32_t place = logs->used, words = (uint32_t)(size + 7) / 8;
    if (words > MG_COUNT(logs->words) - place)
        return 0;
    logs->used += words;
    return place;
}

static void unmark(struct mg_lds_logs *logs)
{
    memset(logs->readers, 0, logs->marked_bytes);
    memset(logs->writers, 0, logs->marked_bytes);
    logs->marked_bytes = 0;
    logs->marked_log = MG_EMPTY_LOG;
}

static void clear(struct mg_lds_logs *logs, uint64_t code_cache)
{
    logs->code_cache = code_cache;
    logs->used = MG_EMPTY_LOG;
    logs->last_site = 0;
    *(struct entry *)at(logs, allocate(logs, sizeof(struct entry))) = (struct entry){0};
    unmark(logs);
}

static uint32_t find_site(struct mg_lds_logs *logs, const struct mg_group_access *access, unsigned items)
{
    uint32_t place = logs->last_site;
    while (place && ((struct site *)at(logs, place))->key != access->site)
        place = ((struct site *)at(logs, place))->previous;
    if (place ||
        !(place = allocate(logs, sizeof(struct site) + (items + MG_MAX_LANES / 2) * sizeof(uint32_t))))
        return place;
    const struct mg_access_plan *plan = access->site->data;
    struct site *site = at(logs, place);
    *site = (struct site){access->site, plan->step.pc, logs->last_site, plan->bytes, plan->rights & MG_WRITE};
    memcpy(site->offsets, access->offsets, items * sizeof(uint32_t));
    return logs->last_site = place;
}

/* Returns whether the entry races, with what is marked or with itself. */
static bool mark(struct mg_lds_logs *logs, const struct entry *entry, unsigned wave_lanes)
{
    const struct site *site = at(logs, entry->site);
    bool races = false;
    for (uint64_t waves = entry->waves; waves;) {
        unsigned wave = mg_take_lane(&waves), own = wave + 1;
        for (uint64_t lanes = entry->lanes[wave]; lanes;) {
            uint32_t start = entry->base + site->offsets[wave * wave_lanes + mg_take_lane(&lanes)];
            logs->marked_bytes = (uint32_t)mg_max(logs->marked_bytes, start + site->bytes);
            for (uint32_t byte = start; byte < start + site->bytes; byte++) {
                bool is_read_by_others = logs->readers[byte] && logs->readers[byte] != own;
                races |= (logs->writers[byte] && logs->writers[byte] != own) ||
                         (site->writes && is_read_by_others);
                if (site->writes)
                    logs->writers[byte] = (uint8_t)own;
                else
                    logs->readers[byte] = is_read_by_others ? SEVERAL_WAVES : (uint8_t)own;
            }
        }
    }
    return races;
}

static bool races(struct mg_lds_logs *logs, uint32_t log, unsigned wave_lanes)
{
    const struct entry *last = at(logs, log);
    if (logs->marked_log != last->shorter) {
        unmark(logs);
        for (const struct entry *entry = at(logs, last->shorter); entry->shorter;
             entry = at(logs, entry->shorter))
            mark(logs, entry, wave_lanes);
    }
    logs->marked_log = log;
    return mark(logs, last, wave_lanes);
}

static uint64_t lanes_of(const struct mg_group_access *access, const struct mg_wave *wave, unsigned index)
{
    return access->lanes ? access->lanes[index] : mg_wave_all_lanes(wave);
}

static __attribute__((noinline)) uint32_t add(struct mg_wave *wave, uint32_t log,
                                              const struct mg_group_access *access)
{
    struct mg_checked_group *group = mg_checked(wave)->group;
    struct mg_lds_logs *logs = &group->lds_logs;
    uint32_t site = find_site(logs, access, group->wave_count * wave->lanes);
    uint32_t place = site ? allocate(logs, sizeof(struct entry) + group->wave_count * sizeof(uint64_t)) : 0;
    if (!place)
        return 0;
    struct entry *shorter = at(logs, log), *entry = at(logs, place);
    *entry = (struct entry){access->site,
                            access->base,
                            access->waves,
                            0,
                            shorter->first_longer,
                            log,
                            site,
                            shorter->all_waves,
                            .has_writes = shorter->has_writes || ((struct site *)at(logs, site))->writes};
    for (uint64_t waves = access->waves; waves;) {
        unsigned index = mg_take_lane(&waves);
        entry->lanes[index] = lanes_of(access, wave, index);
        entry->all_waves |= (uint32_t)(entry->lanes[index] != 0) << index;
    }
    shorter->first_longer = place;
    entry->races = entry->has_writes && races(logs, place, wave->lanes);
    return entry->races ? 0 : place;
}

static bool is_entry_of(const struct entry *entry, const struct mg_group_access *access)
{
    bool is_same = entry->key == access->site && entry->base == access->base && entry->waves == access->waves;
    for (uint64_t waves = access->lanes ? access->waves : 0; waves && is_same;) {
        unsigned index = mg_take_lane(&waves);
        is_same = entry->lanes[index] == access->lanes[index];
    }
    return is_same;
}

uint32_t mg_lds_log_extend(struct mg_wave *wave, uint32_t log, const struct mg_group_access *access)
{
    struct mg_lds_logs *logs = &mg_checked(wave)->group->lds_logs;
    uint64_t code_cache = wave->tlb->code->serial;
    if (log == MG_EMPTY_LOG && MG_UNLIKELY(logs->code_cache != code_cache || !logs->used ||
                                           logs->used > MG_COUNT(logs->words) / 4 * 3))
        clear(logs, code_cache);
    struct entry *shorter = at(logs, log);
    unsigned branches = 0;
    for (uint32_t *link = &shorter->first_longer, place; (place = *link); branches++) {
        struct entry *entry = at(logs, place);
        if (MG_UNLIKELY(!is_entry_of(entry, access))) {
            link = &entry->next_branch;
            continue;
        }
        if (branches) {
            *link = entry->next_branch;
            entry->next_branch = shorter->first_longer;
            shorter->first_longer = place;
        }
        return entry->races ? 0 : place;
    }
    if (branches < MOST_BRANCHES)
        return add(wave, log, access);
    logs->used = MG_COUNT(logs->words); /* Most are of kernels that have ended, so it starts again. */
    return 0;
}

uint32_t mg_lds_log_waves(const struct mg_lds_logs *logs, uint32_t log)
{
    return log == MG_EMPTY_LOG ? 0 : ((const struct entry *)at(logs, log))->all_waves;
}

void mg_lds_log_replay(struct mg_wave *wave, uint32_t log)
{
    const struct mg_lds_logs *logs = &mg_checked(wave)->group->lds_logs;
    MG_AUTO_FREE uint32_t *places = NULL;
    size_t count = 0, capacity = 0;
    for (; log != MG_EMPTY_LOG; log = ((const struct entry *)at(logs, log))->shorter) {
        places = mg_alloc_grow(places, &capacity, count + 1, sizeof *places);
        places[count++] = log;
    }
    while (count) {
        const struct entry *entry = at(logs, places[--count]);
        const struct site *site = at(logs, entry->site);
        for (uint64_t waves = entry->waves; waves;) {
            unsigned index = mg_take_lane(&waves);
            struct mg_footprint footprint = {MG_IN_LDS, site->bytes, .lanes = entry->lanes[index]};
            if (!footprint.lanes)
                continue;
            mg_footprint_take_offsets(&footprint, site->offsets + index * wave->lanes, entry->base);
            mg_race_note_lds(wave, index, site->pc, site->writes, &footprint);
        }
    }
}
