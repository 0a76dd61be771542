/* Folds the repeats of findings, and passes each on once. */
#include "link/report.h"

#include <stdatomic.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/rank.h"
#include "base/text.h"
#include "link/link.h"

enum {
    MOST_FINDINGS = 1000,
    SLOTS = 4096,
};

static struct tally {
    _Atomic uint64_t key; /* 0 while the slot is free. */
    _Atomic uint64_t repeats, repeats_sent;
} tallies[SLOTS];
static atomic_uint distinct;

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
    if (!is_first(key, distinct >= MOST_FINDINGS))
        return false;
    if (++distinct == MOST_FINDINGS)
        mg_log("this process has had %d different findings, and its checks will report no more",
               MOST_FINDINGS);
    *finding = mg_finding_of(kind, -1);
    finding->key = key;
    return true;
}

void mg_report_submit(const struct mg_finding *finding)
{
    if (mg_link_deliver(finding))
        return;
    MG_AUTO_FREE char *text = mg_finding_text(finding, mg_rank(), (char *[MG_FINDING_MAX_SITES]){0});
    mg_log("%s", text);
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
