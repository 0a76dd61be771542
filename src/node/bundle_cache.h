/* Fills the user's cache of unpacked fat binaries. Without it, every rank
 * would unpack RCCL's 1.2 GB of code for all targets, to keep a tenth. */
#pragma once

#include "node/protocol.h"

/* Answers a request about a bundle on another thread, through a copy of `socket`. Takes `library`. */
void mg_bundle_cache_serve(int socket, const struct mg_message *request, int library, const char *target);
