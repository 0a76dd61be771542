// Talks to the driver with Linux's own headers and no ROCm, on a node with two GPUs. The expected errors
// are those of Linux's amdkfd and amdgpu.
#include "kfd/clones.h"
#include "kfd/descriptors.h"
#include "kfd/events.h"
#include "kfd/memory.h"
#include "kfd/queues.h"
#include "kfd/sharing.h"
#include "kfd/shutdown.h"
#include "kfd/svm.h"
#include "kfd/sync_objects.h"

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
