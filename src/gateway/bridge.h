/* The gateway's end of a process's channel. `local` is the channel's socket. */
#pragma once

#include "nic/channel.h"

/* Copies bytes both ways between the channel and a TCP socket until either ends, and closes the TCP socket.
 */
void mg_bridge_carry(struct mg_channel *channel, int local, int remote);

/* Answers each request that it was dropped, until the process lets go. So the reason reaches its finding. */
void mg_bridge_refuse(struct mg_channel *channel, int local, const char *reason);
