/* What the driver reports of the host. */
#include "node/identity.h"

#include <unistd.h>

uint64_t mg_identity_host_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}
