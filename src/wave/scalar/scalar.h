/* Handlers that use no SIMD, and so serve every back end. */
#pragma once

#include "wave/backend.h"

/* Each fills in the instructions of its family. */
void mg_wave_bind_scalar(struct mg_backend *backend);
void mg_wave_bind_control(struct mg_backend *backend);
void mg_wave_bind_atomics(struct mg_backend *backend);
void mg_wave_bind_lds(struct mg_backend *backend);

mg_handler mg_step_jump; /* Leaves the block for `pc`. */
mg_handler mg_step_stop; /* Stops for the reason in control, with detail src[0], to go on at `offset`. */
mg_handler mg_step_read_special;          /* The pair dst gets the special source whose code is control. */
mg_handler mg_step_set_rounding;          /* Of the host, to the enum mg_rounding in control. */
mg_handler mg_step_set_register_and_msbs; /* gfx1250's s_setreg_imm32_b32 */
mg_handler mg_step_find_own_scratch; /* Copies the addresses src[0], with a lane's own scratch moved to the
                                        aperture. */
mg_handler mg_step_fence;
mg_handler mg_step_wave_sync; /* Gathers the operands of a ds_gws_* for the stop that follows. */
mg_handler mg_step_scalar_load;
mg_handler mg_step_scalar_load_from_anywhere; /* Without the short cut for plain loads. */
mg_handler mg_step_narrow_scalar_load;        /* Of a byte or a short. */
mg_handler mg_step_scalar_store;
mg_handler mg_step_transpose; /* What the lanes have loaded to src[0], whose elements have `control` bits. */
mg_handler
    mg_step_spread_scales; /* Gives each lane its byte of src[0] as F32. control is an mg_scale_place. */
mg_handler mg_step_load_format;
mg_handler mg_step_store_format;

/* The scalar source n of a step. */
static inline uint32_t mg_step_source32(struct mg_wave *wave, const struct mg_step *step, unsigned n)
{
    return *mg_step_register(wave, step->src[n]) | (uint32_t)step->constant[n];
}

static inline uint64_t mg_step_source64(struct mg_wave *wave, const struct mg_step *step, unsigned n)
{
    return mg_step_read64(wave, step->src[n]) | step->constant[n];
}
