/* Folds, shows and stores findings. */
#include "monitor/findings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "check/settings.h"
#include "finding/kernel_name.h"
#include "monitor/ranks.h"
#include "json/json.h"

#define FILE_VERSION 1

enum {
    /* Of one kind in one kernel. An unrolled loop with no source lines has many more. */
    MOST_SHOWN = 5,
    /* Of those that --check asks for. They must not crowd out a fault or a hang. */
    MOST_KEPT = 1000,
};

struct entry {
    enum mg_finding_kind kind;
    char *key, *kernel;
    char *place; /* For the summary. */
    json_t *description;
    uint64_t count;
    struct mg_words suppressions; /* The entries that would suppress it. */
    bool is_shown, is_suppressed;
    bool was_taken;
};

/* A process's own count of one of its findings. */
struct tally {
    pid_t pid;
    uint64_t key, repeats;
    size_t entry;
    size_t earlier; /* The same process's tally before this one, counted from 1, or 0. */
    bool is_taken;
};

struct mg_findings {
    void (*say)(void *context, const char *text);
    void *context;
    const char *path;
    const struct mg_suppressions *suppressions;
    struct mg_symbols *symbols;
    uint64_t start_ns;
    struct entry *entries;
    size_t count, capacity;
    uint32_t by_checks;
    bool has_dropped;
    struct tally *tallies;
    size_t tally_count, tally_capacity;
    json_t *last_tallies; /* By pid, the number of its last one. */
};

static void write_file(struct mg_findings *findings)
{
    if (!findings->path)
        return;
    json_t *list = json_array();
    for (const struct entry *entry = findings->entries; entry < findings->entries + findings->count;
         entry++) {
        json_object_set_new(entry->description, "count", json_integer((json_int_t)entry->count));
        json_array_append(list, entry->description);
    }
    json_auto_t *document = json_pack("{s:i, s:o}", "version", FILE_VERSION, "findings", list);
    struct mg_error error;
    if (!mg_json_write(findings->path, document, &error)) {
        findings->say(findings->context, error.text);
        findings->path = NULL;
    }
}

struct mg_findings *mg_findings_create(void (*say)(void *context, const char *text), void *context,
                                       const char *path, const struct mg_suppressions *suppressions,
                                       struct mg_symbols *symbols)
{
    struct mg_findings *findings = mg_alloc(sizeof *findings);
    findings->say = say;
    findings->context = context;
    findings->path = path ? mg_text_format("%s", path) : NULL;
    findings->suppressions = suppressions;
    findings->symbols = symbols;
    findings->last_tallies = json_object();
    findings->start_ns = mg_clock_ns();
    write_file(findings);
    return findings;
}

static struct entry *fold(struct mg_findings *findings, enum mg_finding_kind kind, const char *key,
                          const json_t *ranks)
{
    for (struct entry *entry = findings->entries; entry < findings->entries + findings->count; entry++) {
        if (entry->kind != kind || strcmp(entry->key, key) != 0)
            continue;
        entry->count++;
        for (size_t i = 0; i < json_array_size(ranks); i++)
            mg_ranks_add(json_object_get(entry->description, "ranks"),
                         json_integer_value(json_array_get(ranks, i)));
        return entry;
    }
    return NULL;
}

struct news {
    enum mg_finding_kind kind;
    const char *key, *message, *text;
    const char *kernel, *place; /* May be empty. */
    uint64_t time_ns;
    json_t *details;
    const struct mg_words *suppressions;
    bool is_suppressed;
};

/* Hazards are a check that is always on. */
static bool is_by_a_check(enum mg_finding_kind kind)
{
    const char *name = mg_finding_kind_info(kind)->check;
    unsigned check;
    return strcmp(name, "hazard") == 0 || mg_check_parse(name, &check, &(struct mg_error){0});
}

/* Returns NULL if the checks have used up MOST_KEPT. */
static struct entry *add(struct mg_findings *findings, struct news news)
{
    struct entry *entry = fold(findings, news.kind, news.key, json_object_get(news.details, "ranks"));
    if (entry)
        return entry;
    if (is_by_a_check(news.kind) && !news.is_suppressed) {
        if (findings->by_checks == MOST_KEPT) {
            findings->has_dropped = true;
            return NULL;
        }
        findings->by_checks++;
    }
    unsigned alike = 0;
    for (size_t i = 0; i < findings->count; i++)
        alike += findings->entries[i].is_shown && findings->entries[i].kind == news.kind &&
                 strcmp(findings->entries[i].kernel, news.kernel) == 0;

    const struct mg_finding_kind_info *info = mg_finding_kind_info(news.kind);
    findings->entries =
        mg_alloc_grow(findings->entries, &findings->capacity, findings->count + 1, sizeof *entry);
    entry = &findings->entries[findings->count++];
    *entry = (struct entry){news.kind,
                            mg_text_format("%s", news.key),
                            mg_text_format("%s", news.kernel),
                            mg_text_format("%s", news.place),
                            .count = 1,
                            .is_shown = !news.is_suppressed && (alike < MOST_SHOWN || !news.kernel[0]),
                            .is_suppressed = news.is_suppressed};
    json_t *suppressions = json_array();
    for (size_t i = 0; i < news.suppressions->count; i++) {
        mg_words_add(&entry->suppressions, "%s", news.suppressions->items[i]);
        json_array_append_new(suppressions, mg_json_text(news.suppressions->items[i]));
    }
    entry->description =
        json_pack("{s:s, s:s, s:o, s:s?, s:o, s:o}", "check", info->check, "kind", info->name, "message",
                  mg_json_text(news.message), "advice", info->advice, "text", mg_json_text(news.text),
                  "seconds", mg_json_seconds(news.time_ns - mg_min(findings->start_ns, news.time_ns)));
    json_object_set_new(entry->description, "clock_ns", json_integer((json_int_t)news.time_ns));
    json_object_set_new(entry->description, "suppressed", json_boolean(news.is_suppressed));
    json_object_set_new(entry->description, "suppressions", suppressions);
    json_object_update(entry->description, news.details);
    if (entry->is_shown) {
        const char *hint = mg_symbols_take_hint(findings->symbols);
        MG_AUTO_FREE char *text = mg_text_format(hint ? "%s\n  (%s)" : "%s", news.text, hint);
        findings->say(findings->context, text);
        write_file(findings);
    }
    return entry;
}

static size_t last_tally_of(const struct mg_findings *findings, pid_t pid)
{
    MG_AUTO_FREE char *key = mg_text_format("%d", pid);
    return (size_t)json_integer_value(json_object_get(findings->last_tallies, key));
}

static struct tally *tally_numbered(const struct mg_findings *findings, size_t number)
{
    return number ? &findings->tallies[number - 1] : NULL;
}

static void add_tally(struct mg_findings *findings, const struct entry *entry, pid_t pid, uint64_t key)
{
    findings->tallies = mg_alloc_grow(findings->tallies, &findings->tally_capacity, findings->tally_count + 1,
                                      sizeof(struct tally));
    findings->tallies[findings->tally_count++] = (struct tally){
        pid, key, .entry = (size_t)(entry - findings->entries), .earlier = last_tally_of(findings, pid)};
    MG_AUTO_FREE char *process = mg_text_format("%d", pid);
    json_object_set_new(findings->last_tallies, process, json_integer((json_int_t)findings->tally_count));
}

/* A finding of the monitor's own can repeat at every step of a long run, so it reuses its tally. */
static void charge(struct mg_findings *findings, const struct entry *entry, pid_t pid)
{
    for (struct tally *tally = tally_numbered(findings, last_tally_of(findings, pid)); tally;
         tally = tally_numbered(findings, tally->earlier)) {
        if (findings->entries + tally->entry == entry) {
            tally->is_taken = false;
            return;
        }
    }
    add_tally(findings, entry, pid, 0);
}

/* The same on every rank, wherever its code is loaded, and for every copy of one line of source. */
static char *name_site(const struct mg_site *site, const char *source)
{
    if (site->is_copy)
        return mg_text_format("in %s", site->kernel);
    MG_AUTO_FREE char *place =
        site->on_host || source ? mg_site_place_text(&site->place, source) : mg_site_offset_text(site);
    if (site->on_host)
        return mg_text_format("at %s", place);
    MG_AUTO_FREE char *kernel = mg_kernel_name_shorten(site->kernel),
                      *launch = mg_site_python_text(&site->launch);
    return mg_text_format("in %s at %s%s%s", kernel, place, launch ? ", launched at " : "",
                          launch ? launch : "");
}

bool mg_findings_add_from_process(struct mg_findings *findings, pid_t pid,
                                  const struct mg_link_header *header, const struct mg_finding *finding)
{
    char *sources[MG_FINDING_MAX_SITES] = {0};
    MG_AUTO_WORDS struct mg_words places = {0};
    const char *kernel = "";
    json_t *sites = json_array(), *ranks = json_array();
    mg_ranks_add(ranks, header->rank);
    for (uint32_t i = 0; i < finding->site_count; i++) {
        const struct mg_site *site = &finding->sites[i];
        struct mg_source source = mg_symbols_find(findings->symbols, pid, &site->place);
        sources[i] = source.text;
        json_array_append_new(sites, mg_symbols_describe(site, source));
        MG_AUTO_FREE char *place = name_site(site, source.text);
        /* A finding with no kernel is a call's. A copy engine's fault has only its allocation's site. */
        if (!site->on_host || (i == 0 && finding->kind != MG_FINDING_MEMORY_FAULT))
            mg_words_add(&places, "%s", place);
        if (!site->on_host && !*kernel)
            kernel = site->kernel;
    }
    /* A race is the same whichever side comes first. */
    const char *first = places.count ? places.items[0] : "",
               *second = places.count > 1 ? places.items[1] : "";
    bool swaps = strcmp(first, second) > 0;
    MG_AUTO_FREE char *key = places.count
                                 ? mg_text_format("%s %s", swaps ? second : first, swaps ? first : second)
                                 : mg_text_format("%d %s %s", header->rank, finding->message, finding->note);
    MG_AUTO_FREE char *text = mg_finding_text(finding, header->rank, sources);
    json_auto_t *details =
        json_pack("{s:o, s:o, s:o, s:o, s:o}", "ranks", ranks, "gpu", mg_json_index(finding->gpu), "address",
                  finding->address != MG_NO_ADDRESS ? mg_json_address(finding->address) : json_null(), "note",
                  mg_json_text(finding->note[0] ? finding->note : NULL), "sites", sites);
    json_object_set_new(details, "advice", mg_json_text(mg_finding_advice(finding)));
    MG_AUTO_WORDS struct mg_words entries = {0};
    bool is_suppressed = mg_suppressions_cover(findings->suppressions, finding, sources, &entries);
    const struct entry *entry =
        add(findings, (struct news){finding->kind, key, finding->message, text, kernel, first,
                                    header->time_ns, details, &entries, is_suppressed});
    if (!entry)
        return true;
    add_tally(findings, entry, pid, finding->key);
    return !entry->is_suppressed;
}

void mg_findings_add_repeats(struct mg_findings *findings, pid_t pid, const struct mg_link_repeats *repeats)
{
    for (struct tally *tally = tally_numbered(findings, last_tally_of(findings, pid)); tally;
         tally = tally_numbered(findings, tally->earlier)) {
        if (tally->key == repeats->key && repeats->count > tally->repeats) {
            findings->entries[tally->entry].count += repeats->count - tally->repeats;
            tally->repeats = repeats->count;
            tally->is_taken = false;
        }
    }
}

void mg_findings_add(struct mg_findings *findings, enum mg_finding_kind kind, const char *key,
                     const char *message, const char *body, json_t *details)
{
    const char *advice = mg_finding_kind_info(kind)->advice;
    MG_AUTO_FREE char *text =
        mg_text_format("%s%s%s%s", message, body, advice ? "\n  " : "", advice ? advice : "");
    MG_AUTO_WORDS struct mg_words places = {0}, entries = {0};
    size_t i;
    const json_t *call;
    json_array_foreach (json_object_get(details, "calls"), i, call)
        if (mg_json_get_text(call, "source"))
            mg_words_add(&places, "%s", mg_json_get_text(call, "source"));
    bool is_suppressed = mg_suppressions_cover_calls(findings->suppressions, kind, &places, &entries);
    const struct entry *entry = add(findings, (struct news){kind, key, message, text, "", "", mg_clock_ns(),
                                                            details, &entries, is_suppressed});
    json_array_foreach (entry ? json_object_get(details, "calls") : NULL, i, call)
        charge(findings, entry, (pid_t)mg_json_get_number(call, "pid"));
    json_decref(details);
}

void mg_findings_charge_with_hang(struct mg_findings *findings, pid_t pid)
{
    size_t end = findings->count;
    while (end && findings->entries[end - 1].kind != MG_FINDING_HANG)
        end--;
    if (end)
        charge(findings, &findings->entries[end - 1], pid);
}

json_t *mg_findings_take(struct mg_findings *findings, bool (*chooses)(const void *context, pid_t pid),
                         const void *context)
{
    json_t *taken = json_array();
    MG_AUTO_FREE bool *is_listed = mg_alloc(findings->count + 1);
    for (struct tally *tally = findings->tallies; tally < findings->tallies + findings->tally_count;
         tally++) {
        struct entry *entry = &findings->entries[tally->entry];
        if (tally->is_taken || !chooses(context, tally->pid))
            continue;
        tally->is_taken = true;
        if (is_listed[tally->entry])
            continue;
        json_t *description = json_copy(entry->description);
        json_object_set_new(description, "taken_before", json_boolean(entry->was_taken));
        json_array_append_new(taken, description);
        is_listed[tally->entry] = entry->was_taken = true;
    }
    return taken;
}

static uint32_t count_untaken_by_checks(const struct mg_findings *findings)
{
    MG_AUTO_FREE bool *has_untaken = mg_alloc(findings->count + 1);
    for (size_t i = 0; i < findings->tally_count; i++)
        has_untaken[findings->tallies[i].entry] |= !findings->tallies[i].is_taken;
    uint32_t count = findings->has_dropped;
    for (size_t i = 0; i < findings->count; i++) {
        const struct entry *entry = &findings->entries[i];
        count += is_by_a_check(entry->kind) && !entry->is_suppressed && (has_untaken[i] || !entry->was_taken);
    }
    return count;
}

static void append_summary(char **text, const struct entry *entry)
{
    const json_t *ranks = json_object_get(entry->description, "ranks");
    MG_AUTO_FREE char *who = mg_ranks_text(ranks);
    if (entry->place[0])
        mg_text_append(text, "\n  %s %s", mg_finding_kind_info(entry->kind)->name, entry->place);
    else
        mg_text_append(text, "\n  %s", mg_json_get_text(entry->description, "message"));
    if (entry->count > 1)
        mg_text_append(text, ", %" PRIu64 " times", entry->count);
    if (entry->place[0] && json_array_size(ranks))
        mg_text_append(text, ", on %s", who);
}

static void offer_suppressions(char **text, const struct mg_findings *findings)
{
    MG_AUTO_WORDS struct mg_words offered = {0};
    for (const struct entry *entry = findings->entries; entry < findings->entries + findings->count;
         entry++) {
        for (size_t i = 0; !entry->is_suppressed && i < entry->suppressions.count; i++) {
            const char *line = entry->suppressions.items[i];
            if (!offered.count)
                mg_text_append(
                    text,
                    "\n  to silence what is not yours to mend, add its line to a file for --suppressions:");
            else if (mg_words_contain(offered.items, line))
                continue;
            mg_words_add(&offered, "%s", line);
            mg_text_append(text, "\n    %s", line);
        }
    }
}

struct mg_findings_count mg_findings_conclude(struct mg_findings *findings)
{
    struct mg_findings_count count = {.by_checks = findings->by_checks,
                                      .untaken_by_checks = count_untaken_by_checks(findings)};
    MG_AUTO_FREE char *lines = NULL;
    uint32_t hidden = 0, suppressed = 0;
    bool has_repeats = false;
    for (const struct entry *entry = findings->entries; entry < findings->entries + findings->count;
         entry++) {
        count.injections += entry->kind == MG_FINDING_INJECTED;
        suppressed += entry->is_suppressed;
        if (entry->kind == MG_FINDING_INJECTED || entry->is_suppressed)
            continue;
        count.all++;
        has_repeats |= entry->count > 1;
        hidden += !entry->is_shown;
        if (entry->is_shown)
            append_summary(&lines, entry);
    }
    if (hidden)
        mg_text_append(&lines, "\n  and %u more like these, which --record keeps", hidden);
    if (findings->has_dropped)
        mg_text_append(&lines, "\n  the checks found more than these %d, and the rest are not kept",
                       MOST_KEPT);
    offer_suppressions(&lines, findings);
    if (count.by_checks || has_repeats || hidden) {
        MG_AUTO_FREE char *text =
            mg_text_format("%u finding%s%s", count.all, count.all == 1 ? "" : "s", lines);
        findings->say(findings->context, text);
    }
    if (suppressed) {
        MG_AUTO_FREE char *text =
            mg_text_format("%u finding%s suppressed", suppressed, suppressed == 1 ? " was" : "s were");
        findings->say(findings->context, text);
    }
    write_file(findings);
    return count;
}
