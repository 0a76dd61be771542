/* Headers that wheels compile with, and that Debian lacks or has only in part. Private to this module. */
#pragma once

#include "base/text.h"
#include "sdk/step.h"

#define MG_SDK_ROCWMMA_PACKAGE "librocwmma-dev"
#define MG_SDK_ROCWMMA_HEADER "rocwmma/rocwmma.hpp"

/* Whether it is neither whole nor a stand-in. `header` is as in an #include. */
bool mg_sdk_lacks_header(const char *root, const char *header);

/* Completes rocWMMA if it is installed, and writes stand-ins for those that are lacking after that. */
bool mg_sdk_add_headers(const struct mg_sdk_draft *draft, const struct mg_words *headers);
