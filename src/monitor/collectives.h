/* Compares the ranks' calls of RCCL. */
#pragma once

#include "monitor/findings.h"

struct mg_collectives;

struct mg_collectives *mg_collectives_create(struct mg_findings *findings, struct mg_symbols *symbols);

/* Takes the messages on communicators and calls, and GOODBYE. */
void mg_collectives_receive(struct mg_collectives *collectives, pid_t pid,
                            const struct mg_link_message *message);

enum mg_review {
    MG_REVIEW_RUNNING, /* Call it now and then. */
    MG_REVIEW_STUCK,   /* The job hangs. */
    MG_REVIEW_ENDED,
};

/* Reports what shows only with time. */
void mg_collectives_review(struct mg_collectives *collectives, enum mg_review review);

/* The number by which reports name a call's communicator. A follower takes its leader's. */
uint32_t mg_collectives_number(struct mg_collectives *collectives, const struct mg_call *call);
void mg_collectives_renumber(struct mg_collectives *collectives, const struct mg_call *call, uint32_t number);

/* Adds "collective 3 of communicator 1: ncclAllReduce(…) at train.hip:40" to a text, and returns the call as
 * JSON. */
json_t *mg_collectives_show_call(struct mg_collectives *collectives, const struct mg_link_message *message,
                                 char **text);
