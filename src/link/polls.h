/* Which host threads only wait. /proc shows a thread that spins as one that computes, so the functions that
 * threads spin on report here. None of this takes a lock, allocates or makes a system call after the first.
 */
#pragma once

#include <stdbool.h>

/* Until this is called, and in the child of a fork, the others do nothing. */
void mg_polls_enable(void);

/* This thread has asked whether something has happened, and it has not. */
void mg_polls_note_failure(void);

/* This thread enters or leaves a call that spins until another rank makes its own. */
void mg_polls_enter_wait(void);
void mg_polls_leave_wait(void);

/* Tells the monitor of the threads that have polled or waited since the last time. */
void mg_polls_send(void);
