/* How a step of an installation is getting on. Private to this module. */
#pragma once

/* Shows apt's reports from a descriptor until it ends. A terminal gets one line that also counts the seconds,
 * and anything else a line for each tenth of the work. */
void mg_sdk_show_progress(int reports);
