/* The node daemon: it hands out the arena and accounts for the memory of all processes of a node. */
#pragma once

#include "base/error.h"

/* Returns the listening socket (close-on-exec), or -1. Programs can connect from here on, even before
 * mg_node_serve runs. The directory's path may be of any length. */
int mg_node_listen(const char *directory, struct mg_error *error);

/* Serves until `lifeline` becomes readable or hangs up: the read end of a pipe or FIFO whose writers have
 * all gone, or a pidfd whose process has ended. Leaves the directory for its creator to remove. */
bool mg_node_serve(const char *directory, int listener, int lifeline, struct mg_error *error);
