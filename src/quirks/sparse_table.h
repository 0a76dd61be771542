/* Keeps the empty part of RCCL's topology tables, and of ROCr's copies of outlines, out of memory.
 *
 * Cause: when it makes a communicator, each rank clears 107 MB for every rank of its node, copies its own
 * topology into one slot, and receives the others' over sockets. All but a few pages stay zero. ROCr clears
 * host memory for all that it loads, also where an outline has no instructions. These functions do what
 * libc's do, but write to a page of such a table only if that changes it, and send a marker in place of its
 * trailing zeros. Versions: RCCL 2.27; ROCr 1.18
 * and 1.21. Tests: test_rank_memory.py, test_sparse_table.c. */
#pragma once

#include <sys/types.h>

void *mg_sparse_table_memset(void *to, int byte, size_t size);
void *mg_sparse_table_memcpy(void *to, const void *from, size_t size);

/* For stream sockets only, since they may move less than they could. Both ends must use these, and ask for
 * the same number of bytes. */
ssize_t mg_sparse_table_send(int socket, const void *from, size_t size, int flags);
ssize_t mg_sparse_table_recv(int socket, void *to, size_t size, int flags);
