/* Where the work-items of an affine access are in memory. */
#pragma once

#include "jit/lockstep/walk.h"

enum {
    MG_NEAR_BYTES = 256, /* Lanes of a slice within this many bytes are picked out of whole vectors. */
};

/* Each work-item is at lowest + offsets, and `offsets` has no base. */
struct mg_places {
    struct mg_uniform lowest, reach;
    struct mg_affine offsets;
};

/* How the lanes of each slice lie. */
struct mg_slice_layout {
    enum {
        MG_SCATTERED,
        MG_ALIKE,
        MG_IN_ORDER, /* Each lane's element follows the one before it. */
        MG_BY_DWORD, /* The same for each dword, so that wider elements overlap. */
        MG_NEAR,
    } kind;
    unsigned starts, within; /* Tables: the lowest offset in each slice, and the distance from there. */
    unsigned span;           /* Of a slice, in bytes. */
};

/* Of the walk's step. It is part of an attempt. */
struct mg_places mg_places_find(struct mg_walk *walk);

struct mg_slice_layout mg_places_layout(struct mg_walk *walk, const struct mg_affine *offsets, bool stores);

/* Assumes that they are inside LDS, and returns the host's address of the lowest. It leaves them with the
 * reach of the active lanes. */
struct mg_uniform mg_places_find_in_lds(struct mg_walk *walk, struct mg_places *place);

/* In a loop over slices, writes the host's address of the slice's lowest byte. */
void mg_places_write_slice(struct mg_walk *walk, FILE *out, const struct mg_places *place,
                           const struct mg_slice_layout *layout, struct mg_uniform host);

/* checks.c. Of a load whose other assumptions have been tested. One that is the same in all lanes has no
 * layout. */
void mg_walk_assume_no_poison(struct mg_walk *walk, const struct mg_places *place,
                              const struct mg_slice_layout *layout, struct mg_uniform host);
