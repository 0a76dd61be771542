/* Shows the race checker what the process's NICs do to memory, as if they were one copy engine. The caller
 * holds the NIC's lock. */
#pragma once

#include "nic/dma.h"

/* Before a read or a write, and before an atomic. */
void mg_nic_races_access(enum mg_dma_role role, struct mg_area area, size_t size, bool writes);
void mg_nic_races_signal(struct mg_area area);

/* After the read of a doorbell record, which a kernel may have written. */
void mg_nic_races_hear(struct mg_area area);
