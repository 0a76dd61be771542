/* The sending half of a queue pair. */
#pragma once

#include "nic/fabric.h"
#include "nic/objects.h"

/* For a queue pair that has just become ready to send. */
void mg_requester_begin(struct mg_queue_pair *queue_pair);

/* Reads how far the program has posted. */
void mg_requester_take_doorbell(struct mg_queue_pair *queue_pair);

static inline bool mg_requester_has_work(const struct mg_queue_pair *queue_pair)
{
    return queue_pair->requester.oldest != queue_pair->requester.posted;
}

/* Sends some of what has been posted, or flushes it in the error state. Returns whether it got further. */
bool mg_requester_advance(struct mg_queue_pair *queue_pair);

/* Returns whether the response took its request further. */
bool mg_requester_take_response(const struct mg_packet *response);

/* For a connection that is about to be freed. */
void mg_requester_lose_connection(const struct mg_connection *connection);
