/* What the handlers of the matrix products share. All of them ignore EXEC and round to nearest. */
#pragma once

#include <string.h>

#include "wave/handlers/families.h"
#include "wave/matrix_plan.h"

mg_handler *BACKEND_SYMBOL(mg_wave_f64_product_handler)(void);
mg_handler *BACKEND_SYMBOL(mg_wave_wmma_handler)(void);

static inline void copy_c(uint32_t *to, struct mg_wave *wave, const struct mg_matrix_plan *plan,
                          unsigned element_dwords)
{
    const uint32_t *c = mg_step_register(wave, plan->c);
    if (!plan->c_is_splat) {
        memmove(to, c, (size_t)plan->result_dwords * MG_VGPR_BYTES);
        return;
    }
    for (size_t n = 0; n < plan->result_dwords; n += element_dwords)
        memcpy(to + n * MG_MAX_LANES, c, (size_t)element_dwords * MG_VGPR_BYTES);
}

ALWAYS_INLINE uint32_t *start_from_c(struct mg_wave *wave, const struct mg_matrix_plan *plan,
                                     unsigned element_dwords)
{
    uint32_t *d = mg_step_register(wave, plan->d);
    if (plan->c != plan->d)
        copy_c(d, wave, plan, element_dwords);
    return d;
}

/* The products have large frames, which a handler must have left before its tail call. */
#define PRODUCT_HANDLER(name, product)                                                  \
    static const struct mg_step *name(struct mg_wave *wave, const struct mg_step *step) \
    {                                                                                   \
        product(wave, step->data);                                                      \
        return mg_step_next(wave, step);                                                \
    }
