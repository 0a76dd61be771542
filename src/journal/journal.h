/* This process's journal, for `--trace` and `--record`. Without one, all of this does nothing.
 *
 * Events go straight into a shared mapping of the file. So one costs no system call, and none is lost when
 * the process is killed. */
#pragma once

#include <stdbool.h>

#include "journal/format.h"

extern bool mg_journal_is_open;

/* Starts a journal if MG_JOURNAL_VARIABLE asks for one. The child of a fork has none until it calls this. */
void mg_journal_open(uint32_t node);

/* Returns the event's place in the file, which stays valid for updates, or NULL if there is no space. */
void *mg_journal_add(enum mg_event_kind kind, const void *event, size_t size);

/* The one event for kernels of this name, or NULL if there is no space. */
struct mg_event_code *mg_journal_code(const char *name);

void mg_journal_note_alive(void);
void mg_journal_note_memory(int32_t gpu, int64_t bytes);

/* A thread's dealings with RCCL, in this order. See rccl/calls.h. */
void mg_journal_note_call(const struct mg_call *call);
void mg_journal_begin_batch(void);
void mg_journal_note_packets(uint32_t queue, uint64_t first, uint64_t end);
void mg_journal_end_batch(bool accepted);
