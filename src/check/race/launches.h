/* Describes kernels in the history, so that any process can name a place in another's code. */
#pragma once

#include "check/race/history.h"
#include "finding/site.h"

/* The record that describes a kernel and the line that launched it. */
uint32_t mg_launches_describe(const struct mg_kernel *kernel, struct mg_tlb *tlb);

/* The site of an access, whose `pc` is in dwords from the entry. Returns false if it has been forgotten. */
bool mg_launches_find_site(const struct mg_segment *segment, int32_t pc, const char *role,
                           struct mg_site *site);
