/* The findings of hazards, which are always looked for. */
#pragma once

/* Call it before any wave runs. `--check wait` adds the doubtful ones. */
void mg_hazards_listen(void);
