/* The TCP connections between processes, as /proc shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The inode of the socket that a process's descriptor is connected to. For a listener, those of the
 * connections that it has accepted and that are still open. One that is not on this host is 0. Release them
 * with free. */
uint64_t *mg_sockets_list_other_ends(pid_t pid, int descriptor, size_t *end_count);

bool mg_sockets_is_open_in(pid_t pid, uint64_t inode);
