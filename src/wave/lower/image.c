/* The steps of image instructions. */
#include "wave/code_cache.h"
#include "wave/image/steps.h"
#include "wave/lower/lower.h"
#include "wave/weak_memory.h"

static enum mg_image_action action_of(const struct mg_lowering *lowering)
{
    if (mg_lower_has_flag(lowering, MG_OP_FLAG_SAMPLER))
        return mg_lower_has_flag(lowering, MG_OP_FLAG_GATHERS) ? MG_IMAGE_GATHER : MG_IMAGE_SAMPLE;
    return lowering->info->shape == MG_SHAPE_STORE_FORMAT ? MG_IMAGE_STORE : MG_IMAGE_LOAD;
}

static struct mg_step *emit(struct mg_lowering *lowering, mg_handler *handler,
                            const struct mg_image_plan *plan)
{
    struct mg_step *step = mg_lower_emit(lowering, handler);
    step->pc = lowering->pc;
    step->data = plan;
    return step;
}

static void announce(struct mg_lowering *lowering, const struct mg_image_plan *plan)
{
    unsigned rights = plan->action == MG_IMAGE_STORE ? MG_WRITE : MG_READ;
    struct mg_step access = {
        .dst = plan->data,
        .src = {mg_lower_temporary(lowering, 1), mg_lower_scalar_temporary(lowering),
                mg_step_sgpr(MG_SGPR_ZERO)},
        .access = {.bytes = 1, .form = MG_ADDRESS_BUFFER, .has_index = true},
        .pc = lowering->pc,
    };
    mg_lower_scalar_temporary(lowering); /* The rest of the resource. */
    if (lowering->observation || lowering->mode & MG_MODE_WATCHED) {
        struct mg_step *step = emit(lowering, mg_step_image_as_buffer, plan);
        step->dst = access.src[0];
        step->sdst = access.src[1];
        mg_lower_observe_access(lowering, &access, rights);
        mg_lower_watch_access(lowering, &access, rights);
    }
    if (mg_weak_is_on())
        mg_lower_weak_access(lowering, &access, rights);
}

bool mg_lower_image(struct mg_lowering *lowering)
{
    const struct mg_instruction *instruction = &lowering->instruction;
    const __typeof__(instruction->image) *image = &instruction->image;
    enum mg_image_action action = action_of(lowering);
    bool face_is_layer =
        image->dimension == MG_IMAGE_CUBE && !mg_lower_has_flag(lowering, MG_OP_FLAG_SAMPLER);
    enum mg_image_shape shape = face_is_layer ? MG_IMAGE_2D_ARRAY : image->dimension;
    if (image->a16 || image->r128 || image->lwe || !image->dmask || !mg_image_is_supported(shape))
        return false;
    bool is_gfx9 = lowering->features->encoding == MG_ENCODING_GFX9;
    struct mg_image_plan *plan = mg_code_cache_alloc(lowering->cache, sizeof *plan);
    *plan = (struct mg_image_plan){
        .op = instruction->op,
        .action = action,
        .shape = shape,
        .has_layer = image->da || shape >= MG_IMAGE_1D_ARRAY,
        .has_level = mg_lower_has_flag(lowering, MG_OP_FLAG_LEVEL),
        .has_gradients = mg_lower_has_flag(lowering, MG_OP_FLAG_GRADIENTS),
        /* gfx90a has no other way to sample, and takes the first level. */
        .has_implicit_lod = instruction->op == MG_OP_image_sample && !is_gfx9,
        .is_unnormalized = image->unorm,
        .has_halves = image->d16,
        .dmask = image->dmask,
        .resource = mg_lower_scalar(lowering, &instruction->memory.sbase),
        .sampler = mg_lower_scalar(lowering, &image->sampler),
        .data = mg_lower_register(action == MG_IMAGE_STORE ? &instruction->src[0] : &instruction->dst),
    };
    for (unsigned n = 0; n < MG_IMAGE_MOST_ADDRESSES; n++)
        plan->addresses[n] = mg_step_vgpr(mg_isa_image_address(instruction, n));
    announce(lowering, plan);
    emit(lowering, mg_step_image, plan);
    return true;
}
