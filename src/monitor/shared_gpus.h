/* Notices two ranks of a communicator on one GPU, which RCCL refuses with an error that does not say so. */
#pragma once

#include "monitor/findings.h"

struct mg_shared_gpus {
    void *gatherings; /* A search tree of the communicators that some rank has yet to join. */
};

/* `message` is of the kind MG_LINK_JOINING. */
void mg_shared_gpus_add(struct mg_shared_gpus *self, const struct mg_link_message *message,
                        struct mg_findings *findings, struct mg_symbols *symbols);
