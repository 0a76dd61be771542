/* A node's memory accounting: its blocks, who holds each, and the memory in use. The daemon keeps it for all
 * processes; without a daemon each process keeps its own. Not thread-safe. */
#pragma once

#include <sys/types.h>

#include "node/directory.h"
#include "node/protocol.h"

struct mg_accounting;

/* One process's share. Its owner keeps it in place until mg_accounting_close_account. */
struct mg_account {
    pid_t pid;
    bool published;                   /* It has files under MG_NODE_PROCESSES_DIRECTORY. */
    uint64_t vram_bytes[MG_MAX_GPUS]; /* Of the blocks that it allocated and still holds. */
};

/* Usage is published below `directory`, unless that is -1. Returns NULL on failure. */
struct mg_accounting *mg_accounting_create(const struct mg_node_config *config, int directory,
                                           struct mg_error *error);
void mg_accounting_destroy(struct mg_accounting *accounting);

/* Closes its descriptors and changes nothing: for the child of a fork, which shares the parent's arena. */
void mg_accounting_abandon(struct mg_accounting *accounting);

/* Turns any request but MG_REQUEST_STATUS into its reply. `received` stays the caller's to close. Returns
 * a new descriptor that goes with the reply, or -1. */
int mg_accounting_answer(struct mg_accounting *accounting, struct mg_account *account,
                         struct mg_message *message, int received);

/* Releases all that the process holds. */
void mg_accounting_close_account(struct mg_accounting *accounting, struct mg_account *account);

/* Frees the blocks that only a dma-buf held, if that has been closed. Returns whether any such are left. */
bool mg_accounting_collect(struct mg_accounting *accounting);

/* This and an account count GTT in place of VRAM on an APU that prefers it. */
uint64_t mg_accounting_vram_used(const struct mg_accounting *accounting, unsigned gpu);
