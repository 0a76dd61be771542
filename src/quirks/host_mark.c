/* Marks the program's mappings. */
#include "quirks/host_mark.h"

#include <linux/mempolicy.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A policy of the program's own serves as well, and is left alone. */
bool mg_host_mark_set(uint64_t address, uint64_t size)
{
    return mg_host_mark_is_set(address) || syscall(SYS_mbind, address, size, MPOL_LOCAL, NULL, 0UL, 0UL) == 0;
}

bool mg_host_mark_is_set(uint64_t address)
{
    int policy = MPOL_DEFAULT;
    syscall(SYS_get_mempolicy, &policy, NULL, 0UL, address, (unsigned long)MPOL_F_ADDR);
    return policy != MPOL_DEFAULT;
}
