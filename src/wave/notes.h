/* Facts about code, kept with the decoded blocks so that they are forgotten whenever the code may change.
 *
 * The thread has entered a space with `tlb`, and a note is good until it leaves. */
#pragma once

#include "wave/code_cache.h"
#include "wave/tlb.h"

/* A note is filed as a block that is never run, since no wave has this many lanes in its state. */
#define MG_NOTE_STATE UINT64_MAX

/* `subject` is a GPU address, or made from one. NULL if there is no note on it. */
static inline const void *mg_notes_find(const struct mg_tlb *tlb, uint64_t subject)
{
    const struct mg_block *note = mg_code_cache_find(tlb->code, subject, MG_NOTE_STATE);
    return note ? note->steps : NULL;
}

static inline const void *mg_notes_add(struct mg_tlb *tlb, uint64_t subject, const void *bytes, size_t size)
{
    struct mg_block *note = mg_code_cache_alloc(tlb->code, sizeof *note + size);
    note->pc = subject;
    note->state = MG_NOTE_STATE;
    __builtin_memcpy(note->steps, bytes, size);
    mg_code_cache_add(tlb->code, note);
    return note->steps;
}
