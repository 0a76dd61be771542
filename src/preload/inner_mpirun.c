/* Gives the processes of an mpirun that the workload itself starts their own ranks.
 *
 * They would all inherit RANK=0 from the run's only process. Programs that serve several launchers, such as
 * rocshmem4py, trust that variable before Open MPI's. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/rank.h"

/* Entries are replaced in place, because bash has a setenv of its own whose changes it drops as it starts. */
static char **find_entry(const char *entry)
{
    for (char **slot = environ; slot && *slot; slot++)
        if (strcmp(*slot, entry) == 0)
            return slot;
    return NULL;
}

__attribute__((constructor)) static void take_place_from_mpi(void)
{
    static const struct {
        const char *inherited, *source;
    } places[] = {
        {"RANK=0", "OMPI_COMM_WORLD_RANK"},
        {"LOCAL_RANK=0", "OMPI_COMM_WORLD_LOCAL_RANK"},
        {"WORLD_SIZE=1", "OMPI_COMM_WORLD_SIZE"},
        {"LOCAL_WORLD_SIZE=1", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    };
    static char entries[MG_COUNT(places)][32], several_ranks[] = MG_ONLY_RANK_VARIABLE "=0";
    char **only_rank = getenv("OMPI_COMM_WORLD_RANK") ? find_entry(MG_ONLY_RANK_VARIABLE "=1") : NULL;
    if (!only_rank)
        return;
    *only_rank = several_ranks; /* What this rank sets for its children then stays. */
    for (size_t i = 0; i < MG_COUNT(places); i++) {
        const char *inherited = places[i].inherited, *value = getenv(places[i].source);
        char **slot = find_entry(inherited);
        if (!slot || !value)
            continue;
        snprintf(entries[i], sizeof entries[i], "%.*s=%s", (int)strcspn(inherited, "="), inherited, value);
        *slot = entries[i];
    }
}
