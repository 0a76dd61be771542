/* Keeps the facts of kernels beside their decoded code, so that both are dropped together. */
#include "check/kernels.h"

#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/variables.h"
#include "check/settings.h"
#include "check/wait.h"
#include "finding/suppressions.h"
#include "wave/tlb.h"

enum {
    BUCKETS = 1024,
};

struct known_kernel {
    uint64_t object, start;
    uint32_t lanes;
    struct mg_kernel_facts facts;
    struct known_kernel *next;
};

typedef _Atomic(struct known_kernel *) bucket;

static atomic_bool has_chosen_any, has_left_any_out;

static enum mg_kernel_author author_of(const struct mg_kernel *kernel, const char *name, struct mg_tlb *tlb)
{
    const char *qualified = name + (mg_text_starts_with(name, "void ") ? strlen("void ") : 0);
    if (mg_text_starts_with(qualified, "at::") || mg_text_starts_with(qualified, "rocprim::"))
        return MG_AUTHOR_FRAMEWORK;
    if (mg_text_starts_with(name, "__amd_rocclr_"))
        return MG_AUTHOR_RUNTIME;
    /* ROCr's belong to no code object, and lie in host memory. */
    struct mg_code_place place = {0};
    if (kernel->index->locate_code)
        kernel->index->locate_code(kernel->index->driver, kernel->entry, &place);
    const struct mg_mapping *mapping = mg_tlb_find(tlb, kernel->entry);
    return !place.image[0] && mapping && mapping->type.home == MG_HOME_HOST ? MG_AUTHOR_RUNTIME
                                                                            : MG_AUTHOR_OTHER;
}

static bool is_chosen(const char *name)
{
    const char *list = mg_variables_get(MG_CHECK_KERNELS_VARIABLE);
    if (!list || !*list)
        return true;
    MG_AUTO_FREE char *copy = mg_text_format("%s", list);
    for (char *rest = copy, *pattern; (pattern = strsep(&rest, ";"));) {
        if (mg_suppressions_name_kernel(pattern, name)) {
            has_chosen_any = true;
            return true;
        }
    }
    has_left_any_out = true;
    return false;
}

static struct mg_kernel_facts examine(const struct mg_kernel *kernel, uint64_t start, struct mg_tlb *tlb)
{
    char name[MG_KERNEL_NAME_SIZE];
    mg_site_name_kernel(kernel, name);
    struct mg_kernel_facts facts = {.author = author_of(kernel, name, tlb)};
    /* The runtime's kernels stand for the program's own copies and fills, but their code is not its own. */
    bool is_runtimes = facts.author == MG_AUTHOR_RUNTIME;
    facts.is_chosen = is_runtimes || is_chosen(name);
    facts.may_lack_wait = facts.is_chosen && !is_runtimes && mg_check_enabled() & MG_CHECK_WAIT &&
                          !mg_wait_prove(tlb, start, kernel->lanes);
    return facts;
}

static bucket *bucket_of(struct mg_code_cache *cache, uint64_t object)
{
    void *none = NULL;
    if (!cache->observed)
        atomic_compare_exchange_strong(&cache->observed, &none,
                                       mg_code_cache_alloc(cache, BUCKETS * sizeof(bucket)));
    return (bucket *)cache->observed + mg_hash_mix(0, object) % BUCKETS;
}

struct mg_kernel_facts mg_kernel_facts_of(const struct mg_kernel *kernel, uint64_t start, struct mg_tlb *tlb)
{
    bucket *list = bucket_of(tlb->code, kernel->object);
    for (const struct known_kernel *known = *list; known; known = known->next)
        if (known->object == kernel->object && known->start == start && known->lanes == kernel->lanes)
            return known->facts;
    struct known_kernel *added = mg_code_cache_alloc(tlb->code, sizeof *added);
    *added = (struct known_kernel){kernel->object, start, kernel->lanes, examine(kernel, start, tlb), *list};
    while (!atomic_compare_exchange_weak(list, &added->next, added))
        continue;
    return added->facts;
}

void mg_kernels_conclude(void)
{
    if (has_left_any_out && !has_chosen_any)
        mg_log("no kernel was checked, since --check-kernels names none that ran in this process");
}
