/* Gives each emulated node a network address of its own, on an interface that only getifaddrs lists.
 *
 * Cause: rocSHMEM takes ranks whose sockets have the same address for one node, and opens their GPU memory.
 * Linux delivers all of 127.0.0.0/8 to the host, so such an address needs no setting up.
 * Versions: rocSHMEM 3.5.
 * Test: test_run.py (test_each_node_has_an_address_of_its_own_for_rocshmem). */
#pragma once

/* The interface is listed only while this variable names it. */
#define MG_NODE_INTERFACE_VARIABLE "ROCSHMEM_BOOTSTRAP_SOCKET_IFNAME"
#define MG_NODE_INTERFACE "morgana"
