/* The receiving half of a queue pair. */
#pragma once

#include "nic/fabric.h"
#include "nic/objects.h"

/* The room that the response to a request may need. */
uint32_t mg_responder_room_for(const struct mg_packet *request);

/* Carries out a request. `response` has that room, and is to be sent if this returns true. */
bool mg_responder_take_request(const struct mg_packet *request, struct mg_packet *response);

/* Receives that the program has posted, and that no message has taken. */
uint16_t mg_responder_count_receives(const struct mg_queue_pair *queue_pair);

/* For a queue pair in the error state. Returns whether there were any. */
bool mg_responder_flush_receives(struct mg_queue_pair *queue_pair);
