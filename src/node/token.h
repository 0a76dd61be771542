/* A dma-buf's stand-in: an empty memfd of the buffer's size, known by its inode. It opens nothing by
 * itself. Every descriptor handed out carries a shared lock, which lasts until its last copy is closed,
 * so the keeper can tell whether any is still open or in flight. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/kept_file.h"

/* These two set errno on failure. */
bool mg_token_create(struct mg_kept_file *token, uint64_t size);
int mg_token_issue(const struct mg_kept_file *token);

bool mg_token_is_held(const struct mg_kept_file *token);
