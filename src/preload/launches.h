/* The packets that a thread queues. */
#pragma once

#include "finding/origin.h"

/* The origin of this thread's last packet since the previous call, or zeros. */
struct mg_origin mg_launches_take_last(void);
