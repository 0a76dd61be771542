/* Writes poison, and looks for it, a vector at a time. */
#pragma once

#include "check/footprint.h"

void mg_poison_fill(uint8_t *bytes, size_t dwords);

/* Whether a lane reads a dword that holds it. `lowest` is where the host has the footprint's first byte. */
bool mg_poison_is_in(const uint8_t *lowest, const struct mg_footprint *footprint);
