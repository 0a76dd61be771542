// The HIP and RCCL calls that PyTorch makes, in the order of a training run. docs/pytorch.md lists them.
// Each rank runs every case, and a case builds on those before it.
// hipcc: -lrccl

// clang-format off
#include "pytorch_calls/start_up.h"
#include "pytorch_calls/allocators.h"
#include "pytorch_calls/collectives.h"
#include "pytorch_calls/data_loader.h"
#include "pytorch_calls/communicators.h"
// clang-format on

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
