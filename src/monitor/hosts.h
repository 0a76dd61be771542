/* Tells a host that is slow from one that is stuck, by what /proc says of its threads. */
#pragma once

#include <sys/types.h>

#include "link/messages.h"

struct mg_hosts;

struct mg_hosts *mg_hosts_create(void);

/* Whether the process has worked since it was last asked about, or is sure to wake. The first answer is yes.
 * `heartbeat` is NULL for one that has no GPU open. */
bool mg_hosts_is_active(struct mg_hosts *hosts, pid_t pid, const struct mg_link_heartbeat *heartbeat);

/* Call it when the GPUs get somewhere. */
void mg_hosts_forget(struct mg_hosts *hosts);
