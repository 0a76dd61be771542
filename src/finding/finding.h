/* A finding: something wrong that morgana has seen a program do. */
#pragma once

#include "base/macros.h"
#include "finding/site.h"

enum mg_finding_kind {
#define KIND(identifier, ...) MG_FINDING_##identifier,
#include "finding/kinds.def"
#undef KIND
    MG_FINDING_KINDS,
};

struct mg_finding_kind_info {
    const char *check, *name;
    const char *advice; /* NULL where the message says it all. */
};

const struct mg_finding_kind_info *mg_finding_kind_info(enum mg_finding_kind kind);

#define MG_FINDING_MAX_SITES 4
#define MG_NO_ADDRESS UINT64_MAX

struct mg_finding {
    uint32_t kind;    /* enum mg_finding_kind */
    int32_t gpu;      /* -1 for none. */
    uint64_t key;     /* Its repeats in the process have the same. */
    uint64_t address; /* Or an offset in LDS or scratch. MG_NO_ADDRESS for none. */
    char message[256];
    char note[256];   /* It follows the sites on GPUs, and leads up to those on the host. */
    char advice[512]; /* Empty for that of its kind. */
    uint32_t site_count;
    struct mg_site sites[MG_FINDING_MAX_SITES];
};

static inline struct mg_finding mg_finding_of(enum mg_finding_kind kind, int32_t gpu)
{
    return (struct mg_finding){.kind = kind, .gpu = gpu, .address = MG_NO_ADDRESS};
}

void mg_finding_say(struct mg_finding *finding, const char *format, ...) MG_PRINTF(2);
void mg_finding_note(struct mg_finding *finding, const char *format, ...) MG_PRINTF(2);
void mg_finding_advise(struct mg_finding *finding, const char *format, ...) MG_PRINTF(2);
void mg_finding_add_site(struct mg_finding *finding, struct mg_site site);

/* Its own, or that of its kind, or NULL. */
const char *mg_finding_advice(const struct mg_finding *finding);

/* Notes where an address lies against some memory: "0 bytes past the end of a 4096-byte `what` at …". */
void mg_finding_note_range(struct mg_finding *finding, uint64_t address, uint64_t start, uint64_t size,
                           const char *what, bool is_freed);

/* The report, without "morgana: " or a last newline. `rank` may be -1. `sources` has an entry for each site,
 * as mg_site_append_text takes it. Release with free. */
char *mg_finding_text(const struct mg_finding *finding, int32_t rank, char *const *sources);
