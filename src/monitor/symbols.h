/* Source lines for places in code, from an outside symbolizer. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "finding/site.h"

struct mg_symbols;

struct mg_symbols *mg_symbols_create(void);

/* Ends the symbolizers, which are child processes. A later question starts one again. */
void mg_symbols_stop_tools(struct mg_symbols *symbols);

/* What is known of a place in a process, which must still be there if the code is only in its memory. */
struct mg_source {
    char *text;     /* Such as "scale.hip:14", or NULL. */
    json_t *frames; /* Each a function, file and line, the innermost first. */
};

/* The result belongs to `symbols`. */
struct mg_source mg_symbols_find(struct mg_symbols *symbols, pid_t pid, const struct mg_code_place *place);

/* The frames in a symbolizer's answer, which may be NULL, and the one to show. That is NULL if none has a
 * line. */
json_t *mg_symbols_parse_frames(char *output);
const json_t *mg_symbols_choose_frame(const json_t *frames);

/* A line on how to get the source lines that have been lacking so far, or NULL. Each is returned once. */
const char *mg_symbols_take_hint(struct mg_symbols *symbols);

/* A frame, or null if there is no line. */
json_t *mg_symbols_describe_python(const struct mg_python_place *place);

/* A site as JSON. */
json_t *mg_symbols_describe(const struct mg_site *site, struct mg_source source);
