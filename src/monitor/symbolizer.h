/* A running llvm-symbolizer or addr2line, which answers for the addresses of one ELF image. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mg_symbolizer {
    pid_t pid; /* 0 while it does not run. */
    int socket;
    bool has_failed; /* It is missing, broken or stuck, and is not tried again. */
};

/* Returns two lines for each frame, a function and then its file and line, or NULL if there is no tool that
 * answers. It starts the tool on the open file `image` if need be. Release the text with free. */
char *mg_symbolizer_ask(struct mg_symbolizer *symbolizer, int image, uint64_t address);

/* Ends the tool, which the next question starts again. */
void mg_symbolizer_stop(struct mg_symbolizer *symbolizer);
