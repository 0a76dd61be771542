/* What to change in a kernel. Private to this module. */
#pragma once

#include <jansson.h>

#include "counters/chip.h"

/* From a kernel's entry in the document. Each piece has a `kind`, its `text`, and where it applies. */
json_t *mg_advice_for(const json_t *kernel, const struct mg_chip *chip);
