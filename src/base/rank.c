/* Reads the process's rank from its environment. */
#include "base/rank.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"

/* Workers ask too, and must not read an environment that the program may be changing: hence the copy. */
int32_t mg_rank(void)
{
    static _Atomic int32_t known = INT32_MIN;
    if (known == INT32_MIN) {
        char *const *name = MG_WORDS("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID");
        uint32_t rank;
        while (*name && !(mg_text_to_number(getenv(*name), &rank) && rank <= INT32_MAX))
            name++;
        known = *name ? (int32_t)rank : -1;
    }
    return known;
}
