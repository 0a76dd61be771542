/* The topology for builds of RCCL that refuse gfx950. */
#include "quirks/rccl_topology.h"

#include <stdatomic.h>
#include <string.h>

#include "base/log.h"
#include "isa/elf.h"
#include "node/identity.h"

#define DEFAULT_PATH "/var/run/nvidia-topologyd/virtualTopology.xml"
#define GUARD_MESSAGE "HIP_HOST_UNCACHED_MEMORY must be set"
#define BYTES_PER_GPU 128
#define PCI_ELEMENT "<pci busid=\"" MG_PCI_DOMAIN_TEXT ":%02x:00.0\">"

static atomic_bool is_given;

static FILE *write_topology(const struct mg_node_config *config)
{
    FILE *stream = fmemopen(NULL, (config->gpu_count + 1UL) * BYTES_PER_GPU, "w+");
    if (!stream)
        return NULL;
    fputs("<system version=\"2\">\n<cpu numaid=\"0\">\n", stream);
    /* RCCL finds the NICs itself, but knows that one is beside a GPU only if the GPU is listed in its switch.
     */
    bool has_switches = config->profile.nics_per_node;
    for (unsigned gpu = 0; gpu < config->gpu_count; gpu++) {
        if (has_switches)
            fprintf(stream, PCI_ELEMENT, mg_identity_root_bus(config, gpu) + 1);
        fprintf(stream, PCI_ELEMENT "<gpu dev=\"%u\" gcn=\"gfx942\"/></pci>%s\n",
                mg_identity_bus(config, gpu), gpu, has_switches ? "</pci>" : "");
    }
    fputs("</cpu>\n</system>\n", stream);
    rewind(stream);
    return stream;
}

bool mg_rccl_topology_is_default_path(const char *path)
{
    return strcmp(path, DEFAULT_PATH) == 0;
}

FILE *mg_rccl_topology_open(const char *library, const struct mg_node_config *config)
{
    MG_AUTO_UNMAP_ELF struct mg_elf elf = {0};
    if (strcmp(config->profile.target, "gfx950") != 0 ||
        !mg_isa_map_elf(&elf, library, &(struct mg_error){0}) || !mg_isa_elf_mentions(&elf, GUARD_MESSAGE))
        return NULL;
    mg_log_verbose("%s refuses gfx950, so its topology calls the GPUs gfx942", library);
    is_given = true;
    return write_topology(config);
}

bool mg_rccl_topology_is_given(void)
{
    return is_given;
}
