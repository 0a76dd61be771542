/* The cycles in which the vector L1 of a CDNA chip serves an access. */
#pragma once

#include "check/footprint.h"

/* For a wave of 64, and global memory. Misses are not part of it. */
unsigned mg_l1_banks_count(const struct mg_footprint *footprint, unsigned line_bytes);
