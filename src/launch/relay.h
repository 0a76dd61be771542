/* Carries the output of ranks to morgana's own streams, a whole line at a time, and to a record.
 * It never blocks: when a reader stalls the ranks wait, and the supervisor does not. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>

struct mg_relay;

struct mg_relay *mg_relay_create(void);

/* Takes over `source` and `copy` (-1 for none). `destination` is stdout's or stderr's descriptor.
 * Without a prefix, bytes pass as they come. */
void mg_relay_add(struct mg_relay *relay, int source, int destination, const char *prefix, int copy);

/* Puts a message of morgana's own on stderr, after what the ranks have written so far. */
void mg_relay_say(struct mg_relay *relay, const char *text);

/* Fills in what to wait for, at most one slot a source, and returns how many slots that is. */
size_t mg_relay_watch(const struct mg_relay *relay, struct pollfd *slots);

/* Does what is possible now. With `ending`, no writer is left, so an empty source has ended. */
void mg_relay_pump(struct mg_relay *relay, bool ending);

/* Sends nothing more to morgana's streams. The record still gets all. */
void mg_relay_mute(struct mg_relay *relay);

/* The same for only the stream that is waiting for its reader. */
void mg_relay_mute_stalled(struct mg_relay *relay);

bool mg_relay_is_done(const struct mg_relay *relay);

/* Why some output could not be written, or NULL. A reader that closes its pipe is no such failure. */
const char *mg_relay_loss(const struct mg_relay *relay);

/* Whether output is waiting for a reader. */
bool mg_relay_is_stalled(const struct mg_relay *relay);
