/* The topology for builds of RCCL that refuse gfx950. */
#include "preload/rccl_topology.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "driver/identity.h"
#include "driver/paths.h"
#include "preload/library.h"

#define DEFAULT_PATH "/var/run/nvidia-topologyd/virtualTopology.xml"
#define GUARD_MESSAGE "HIP_HOST_UNCACHED_MEMORY must be set"
#define BYTES_PER_GPU 128

static FILE *write_topology(unsigned gpu_count)
{
    FILE *stream = fmemopen(NULL, (gpu_count + 1UL) * BYTES_PER_GPU, "w+");
    if (!stream)
        return NULL;
    fputs("<system version=\"2\">\n<cpu numaid=\"0\">\n", stream);
    for (unsigned gpu = 0; gpu < gpu_count; gpu++)
        fprintf(stream,
                "<pci busid=\"" MG_PCI_DOMAIN_TEXT ":%02x:00.0\"><gpu dev=\"%u\" gcn=\"gfx942\"/></pci>\n",
                mg_identity_bus(gpu), gpu);
    fputs("</cpu>\n</system>\n", stream);
    rewind(stream);
    return stream;
}

FILE *mg_rccl_topology_open(const char *path, const void *caller)
{
    if (strcmp(path, DEFAULT_PATH) != 0)
        return NULL;
    int saved_errno = errno;
    const struct mg_node_config *config = mg_paths_node_config();
    FILE *stream = NULL;
    struct mg_library_place library;
    if (config && strcmp(config->profile.target, "gfx950") == 0 && mg_library_find(caller, &library) &&
        mg_library_mentions(&library, GUARD_MESSAGE)) {
        mg_log_verbose("%s refuses gfx950, so its topology calls the GPUs gfx942", library.path);
        stream = write_topology(config->gpu_count);
    }
    errno = saved_errno;
    return stream;
}
