/* A stretch: vector steps under one EXEC that can run a slice of lanes at a time, with their values in the
 * compiler's variables. Scalar steps, loads and stores among them are written before its loop. */
#pragma once

#include <stdio.h>

#include "jit/graph.h"

struct mg_value {
    char text[24]; /* A C expression. Empty while the value is only in the wave's register. */
    bool unsaved;
    bool is_splat; /* It is made from scalars, and so outlives the stretch. */
};

/* A lane mask that exists only slice by slice until the stretch ends. */
struct mg_pending_mask {
    unsigned sgpr, name;
};

struct mg_stretch {
    FILE *out;
    unsigned lanes;
    unsigned names; /* How many variables have been named. */
    bool is_whole;  /* All lanes are known to be active. */

    FILE *body; /* NULL while no stretch is open. */
    char *body_text;
    size_t body_length;
    struct mg_value values[MG_VGPR_FILE];
    struct mg_pending_mask masks[MG_SGPR_FILE];
    unsigned mask_count;
    unsigned operations;
    struct mg_register_set read; /* The VGPRs that the loop reads from the wave. */
};

/* A stream that writes to memory. */
FILE *mg_jit_open_text(char **text, size_t *length);

/* Writes a splat or vector step. It may end the stretch before it. */
void mg_jit_add_to_stretch(struct mg_stretch *stretch, const struct mg_action *action,
                           const struct mg_step *step);

/* Gives a VGPR the value of a C expression in the loop, or takes away any value that it has. */
void mg_jit_load_in_stretch(struct mg_stretch *stretch, unsigned vgpr, const char *format, ...) MG_PRINTF(3);
void mg_jit_forget_value(struct mg_stretch *stretch, unsigned vgpr);

/* The C expression in the loop for a VGPR. It is good until that changes. */
const char *mg_jit_read_in_stretch(struct mg_stretch *stretch, unsigned vgpr);

/* Declares a copy of all lanes of a VGPR, with 0 in the inactive ones, and returns the number after "row". */
unsigned mg_jit_copy_row(struct mg_stretch *stretch, const struct mg_action *action, unsigned vgpr);

/* The text of the loop's body, which is begun if need be. */
FILE *mg_jit_stretch_body(struct mg_stretch *stretch);

/* Ends the stretch unless a scalar step that writes `dwords` at `offset` can go before it. */
void mg_jit_make_way_for_scalar(struct mg_stretch *stretch, const struct mg_action *action, uint32_t offset,
                                unsigned dwords);

/* The same for a step that reads VGPRs from the wave, and for a load. */
void mg_jit_make_way_for_access(struct mg_stretch *stretch, const struct mg_action *action,
                                const struct mg_step *step);

/* Writes the loop, which leaves in the wave's registers what is `live`. */
void mg_jit_end_stretch(struct mg_stretch *stretch, const struct mg_liveness *live);

/* The same, and also stores the live splats, as before a call. */
void mg_jit_save_everything(struct mg_stretch *stretch, const struct mg_liveness *live);
