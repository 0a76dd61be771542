/* A stretch: vector steps under one EXEC that can run a slice of lanes at a time, with their values in the
 * compiler's variables. Scalar steps, loads and stores among them are written before its loop. */
#pragma once

#include <stdio.h>

#include "jit/graph.h"

struct mg_value {
    char text[24]; /* A C expression. Empty while the value is only in the wave's register. */
    bool unsaved;
    bool is_splat; /* It is of a scalar, and so outlives the stretch. */
};

/* A lane mask that exists only slice by slice until the stretch ends. */
struct mg_pending_mask {
    unsigned sgpr, name;
};

struct mg_stretch {
    FILE *out;
    unsigned lanes;
    unsigned names; /* How many variables have been named. */

    FILE *body; /* NULL while no stretch is open. */
    char *body_text;
    size_t body_length;
    struct mg_value values[MG_VGPR_FILE];
    struct mg_pending_mask masks[MG_SGPR_FILE];
    unsigned mask_count;
    unsigned operations;
    struct mg_register_set read; /* The VGPRs that the loop reads from the wave. */
};

/* Writes a splat or vector step. It may end the stretch before it. */
void mg_jit_add_to_stretch(struct mg_stretch *stretch, const struct mg_action *action,
                           const struct mg_step *step);

/* Ends the stretch unless a scalar step that writes `dwords` at its dst can go before it. */
void mg_jit_make_way_for_scalar(struct mg_stretch *stretch, const struct mg_action *action,
                                const struct mg_step *step, unsigned dwords);

/* The same for a load or store. */
void mg_jit_make_way_for_access(struct mg_stretch *stretch, const struct mg_action *action,
                                const struct mg_step *step);

/* Writes the loop, which leaves in the wave's registers what is `live`. */
void mg_jit_end_stretch(struct mg_stretch *stretch, const struct mg_liveness *live);

/* The same, and also stores the live splats, as before a call. */
void mg_jit_save_everything(struct mg_stretch *stretch, const struct mg_liveness *live);
