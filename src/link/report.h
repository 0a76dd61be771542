/* Reporting findings from a process, with their repeats folded. Any thread may call these. */
#pragma once

#include "finding/finding.h"

/* Counts an occurrence of `kind` at a pair of places in the code. For the first, it starts `finding` and
 * returns true: fill that in and submit it. */
bool mg_report_begin(struct mg_finding *finding, enum mg_finding_kind kind, uint64_t place,
                     uint64_t other_place);

/* Returns once the user has been told: by the run's monitor, or without one on stderr. */
void mg_report_submit(const struct mg_finding *finding);

/* Unless it is NULL, this is called with each finding that is shown, on the thread that submits it. */
extern void (*_Atomic mg_report_listener)(const struct mg_finding *finding);

/* For a process that has no monitor. A bad file is fatal. The second says how many findings it has covered.
 */
void mg_report_read_suppressions(void);
void mg_report_count_suppressed(void);

/* Tells the monitor of the counts that have grown. The final call tells all, since the monitor drops a count
 * that overtakes its finding. */
void mg_report_send_repeats(bool is_final);
