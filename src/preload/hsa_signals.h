/* What the host learns from HSA signals. */
#pragma once

#include <stdint.h>

/* A host thread has read that value. */
void mg_signals_note_value(uint64_t signal, int64_t value);
