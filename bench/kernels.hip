// Times kernels on the GPU and in plain C, and prints a line of JSON for each.
//
//   kernels [WORKLOAD...]     all workloads, if none is named
//
// hipcc: --offload-arch=gfx950,gfx1151,gfx1201,gfx1250 -lgomp

#include "hip_device.h"
#include "kernels/kernels.h"
#include "kernels/workloads.h"

int main(int argc, char **argv)
{
    return measure_chosen(workloads, argc, argv);
}
