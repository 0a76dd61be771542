/* Search trees of records, on top of tsearch. An empty tree is NULL, and tdestroy with free releases one. */
#pragma once

#include <search.h>
#include <string.h>

#include "base/alloc.h"
#include "base/log.h"

typedef int mg_tree_order(const void *left, const void *right);

/* The record that equals `key`, or NULL. */
static inline void *mg_tree_find(void *tree, const void *key, mg_tree_order *order)
{
    void **found = (void **)tfind(key, &tree, order);
    return found ? *found : NULL;
}

/* The tree must have no equal record. */
static inline void *mg_tree_add(void **tree, void *record, mg_tree_order *order)
{
    if (!tsearch(record, tree, order))
        mg_log_fatal("out of memory");
    return record;
}

static inline void *mg_tree_add_copy(void **tree, const void *record, size_t size, mg_tree_order *order)
{
    return mg_tree_add(tree, memcpy(mg_alloc(size), record, size), order);
}
