/* What `morgana disasm --hazards` says of a function. */
#pragma once

#include "isa/allocation.h"
#include "isa/code_object.h"
#include "json/json.h"

/* An array as docs/hazards.md describes it, or NULL for none. `allocation` may be NULL. Adds to `certain`. */
json_t *mg_cli_find_hazards(enum mg_target target, unsigned lanes, const struct mg_symbol *function,
                            const mg_allocation *allocation, size_t *certain);

void mg_cli_print_hazards(const json_t *hazards);
