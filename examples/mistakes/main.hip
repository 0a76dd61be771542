// Mistakes in kernels that morgana names, each beside its correction. docs/debugging.md shows the reports.
// hipcc: -g --offload-arch=gfx950 --offload-arch=gfx90a --offload-arch=gfx1151 --offload-arch=gfx1201
#include "allocators.h"
#include "faults.h"
#include "fences.h"
#include "hangs.h"
#include "hazards.h"
#include "memory.h"
#include "misuses.h"
#include "races.h"
#include "waits.h"

int main(int argc, char **argv)
{
    return make_mistakes(argc, argv);
}
