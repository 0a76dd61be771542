/* Whether each NIC of the node has its link. The node's processes share this, and --inject changes it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A NIC has this one port. */
#define MG_NIC_PORT 1

#define MG_LINK_FOR_EVER UINT64_MAX

/* Returns false, with errno set, on failure. */
bool mg_links_open(const char *fabric_directory, uint32_t node);

/* By mg_clock_ns, or 0 if it is up. */
uint64_t mg_links_down_until(unsigned nic);

/* For ever if `seconds` is 0. */
void mg_links_take_down(unsigned nic, uint32_t seconds);
