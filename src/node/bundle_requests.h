/* The daemon's answers about compressed fat binaries, which libmorgana.so cannot decompress itself. */
#pragma once

#include "node/protocol.h"

/* Answers on another thread, through a copy of `socket`. Takes `library`. */
void mg_node_answer_about_bundle(int socket, const struct mg_message *request, int library,
                                 const char *target);
