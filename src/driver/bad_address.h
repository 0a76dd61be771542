/* Explains an address that faulted. */
#pragma once

#include "driver/process.h"

/* Notes what lies, or lately lay, at or near it. It takes the shared lock. */
void mg_bad_address_describe(struct mg_device *device, uint64_t address, struct mg_finding *finding);
