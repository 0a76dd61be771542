/* The life of an executor. */
#include "wave/executor.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "wave/tlb.h"

struct mg_executor *mg_executor_create(void)
{
    struct mg_executor *executor = mg_alloc_aligned(sizeof *executor, _Alignof(struct mg_executor));
    executor->tlb = mg_tlb_create();
    return executor;
}

void mg_executor_destroy(struct mg_executor *executor)
{
    if (executor)
        mg_tlb_destroy(executor->tlb);
    free(executor);
}

void mg_executor_enter(struct mg_executor *executor, struct mg_space *space)
{
    mg_tlb_enter(executor->tlb, space);
    executor->features = mg_isa_features(mg_space_target(space));
    mg_holes_reset(&executor->holes, space);
}
