/* The options that choose a node's GPUs and NICs. */
#include "cli/device.h"

#include "profile/load.h"

static const char *name = MG_DEFAULT_PROFILE, *vram, *gtt;
static uint32_t count, nics = UINT32_MAX;

const struct mg_option mg_cli_device_options[] = {
    {"profile", 0, "PROFILE", "the GPU to emulate (default: " MG_DEFAULT_PROFILE ")", .text = &name},
    {"gpus-per-node", 0, "N", "GPUs in each node (default: the profile's, or one for each process)",
     .count = &count, 1, MG_MAX_GPUS},
    {"nics-per-node", 0, "N", "RDMA NICs in each node (default: the profile's, or 0)", .count = &nics, 0,
     MG_MAX_NICS},
    {"vram", 0, "SIZE", "the memory of each GPU, such as 16G", .text = &vram},
    {"gtt", 0, "SIZE", "the system memory that an APU may use", .text = &gtt},
    {0},
};

void mg_cli_choose_device(struct mg_node_config *node, uint32_t usual_count)
{
    struct mg_profile *profile = &node->profile;
    struct mg_error error;
    if (!mg_profile_load(name, profile, &error) || (vram && !mg_profile_set_vram(profile, vram, &error)) ||
        (gtt && !mg_profile_set_gtt(profile, gtt, &error)))
        mg_cli_misuse("%s", error.text);
    if (nics != UINT32_MAX)
        profile->nics_per_node = nics;
    uint32_t given = count ? count : profile->gpus_per_node;
    node->gpu_count = given ? given : usual_count;
}
