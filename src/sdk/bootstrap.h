/* The first generation's Debian, and how its apt reaches the network. Private to this module. */
#pragma once

#include "sdk/sdk.h"
#include "sdk/step.h"

/* Fills an empty draft in the SDK's directory. `suite` is added to the base suite, unless it is NULL. */
bool mg_sdk_bootstrap(const struct mg_sdk_draft *draft, const char *directory,
                      const struct mg_sdk_request *request, const char *suite);

bool mg_sdk_carry_over_network_settings(const struct mg_sdk_draft *draft);
