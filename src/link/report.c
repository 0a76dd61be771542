/* Folds the repeats of findings, and passes each on once. */
#include "link/report.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/rank.h"
#include "base/text.h"
#include "finding/suppressions.h"
#include "link/link.h"

enum {
    MOST_FINDINGS = 1000,
    MOST_SUPPRESSED = 10000, /* So many do not count towards that. */
    SLOTS = 16384,
};

static struct tally {
    _Atomic uint64_t key; /* 0 while the slot is free. */
    _Atomic uint64_t repeats, repeats_sent;
} tallies[SLOTS];
static atomic_uint distinct, suppressed;

static struct mg_suppressions suppressions;

void (*_Atomic mg_report_listener)(const struct mg_finding *finding);

static bool is_at_limit(void)
{
    return distinct >= MOST_FINDINGS + mg_min(suppressed, MOST_SUPPRESSED);
}

static bool is_first(uint64_t key, bool beyond_limit)
{
    for (uint64_t slot = key;; slot++) {
        struct tally *tally = &tallies[slot % SLOTS];
        uint64_t found = tally->key;
        if (!found && (beyond_limit || atomic_compare_exchange_strong(&tally->key, &found, key)))
            return !beyond_limit;
        if (found == key) {
            tally->repeats++;
            return false;
        }
    }
}

bool mg_report_begin(struct mg_finding *finding, enum mg_finding_kind kind, uint64_t place,
                     uint64_t other_place)
{
    uint64_t key = mg_hash_mix(mg_hash_mix(kind, place), other_place) | UINT64_C(1) << 63;
    if (!is_first(key, is_at_limit()))
        return false;
    distinct++;
    *finding = mg_finding_of(kind, -1);
    finding->key = key;
    return true;
}

static bool show_unless_suppressed(const struct mg_finding *finding)
{
    char *const sources[MG_FINDING_MAX_SITES] = {0};
    MG_AUTO_WORDS struct mg_words entries = {0};
    if (mg_suppressions_cover(&suppressions, finding, sources, &entries))
        return false;
    MG_AUTO_FREE char *text = mg_finding_text(finding, mg_rank(), sources);
    for (size_t i = 0; i < entries.count; i++)
        mg_text_append(&text, "%s\n    %s",
                       i ? ""
                         : "\n  to suppress it, add to the file that " MG_SUPPRESSIONS_VARIABLE " names:",
                       entries.items[i]);
    mg_log("%s", text);
    return true;
}

void mg_report_submit(const struct mg_finding *finding)
{
    static atomic_flag has_told_of_limit = ATOMIC_FLAG_INIT;
    bool is_suppressed;
    if (!mg_link_deliver(finding, &is_suppressed))
        is_suppressed = !show_unless_suppressed(finding);
    suppressed += is_suppressed;
    if (is_at_limit() && !atomic_flag_test_and_set(&has_told_of_limit))
        mg_log("this process has had %u different findings, and its checks will report no more", distinct);
    void (*listener)(const struct mg_finding *) = mg_report_listener;
    if (listener && !is_suppressed)
        listener(finding);
}

void mg_report_read_suppressions(void)
{
    const char *path = getenv(MG_SUPPRESSIONS_VARIABLE);
    struct mg_error error;
    if (path && *path && !mg_suppressions_read(&suppressions, path, &error))
        mg_log_fatal(MG_SUPPRESSIONS_VARIABLE ": %s", error.text);
}

void mg_report_count_suppressed(void)
{
    if (suppressions.count && suppressed)
        mg_log("%u finding%s suppressed", suppressed, suppressed == 1 ? " was" : "s were");
}

void mg_report_send_repeats(bool is_final)
{
    for (struct tally *tally = tallies; distinct && tally < tallies + SLOTS; tally++) {
        struct mg_link_repeats repeats = {tally->key, tally->repeats};
        if (repeats.count > (is_final ? 0 : tally->repeats_sent)) {
            tally->repeats_sent = repeats.count;
            mg_link_send(MG_LINK_REPEATS, &repeats, sizeof repeats);
        }
    }
}
