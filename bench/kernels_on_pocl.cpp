// Times the same kernels as kernels.hip, compiled for the CPU by PoCL. Run it in bench/kernels.
// It is a program of its own because PoCL and ROCm each bring an LLVM.

#include "opencl_device.h"

#include "kernels/workloads.h"

int main(int argc, char **argv)
{
    return measure_chosen(workloads, argc, argv);
}
