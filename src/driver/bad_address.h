/* Explains an address that faulted. */
#pragma once

#include "driver/process.h"

/* Notes which buffer is, or recently was, mapped at or near the address. It takes the shared lock. */
void mg_bad_address_describe(struct mg_device *device, uint64_t address, struct mg_finding *finding);
