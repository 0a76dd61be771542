/* Unix sockets that keep messages apart. */
#pragma once

#include <stdbool.h>

/* Returns a socket that is listening at, or connected to, `name` in a directory; or -1, with errno set. */
int mg_socket_open(const char *directory, const char *name, bool listening);
