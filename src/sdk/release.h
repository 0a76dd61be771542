/* Which of the releases of ROCm in Debian's suites an SDK gets. Private to this module. */
#pragma once

#include "base/text.h"
#include "sdk/step.h"

/* Makes apt take the release that the draft has. If it has none, that is `wanted`, or the newest if Debian no
 * longer has it, and `packages` gets the LLVM tools that go with it. `suite` is the one beside the base
 * suite, or NULL. */
bool mg_sdk_choose_release(const struct mg_sdk_draft *draft, const char *wanted, const char *suite,
                           struct mg_words *packages);
