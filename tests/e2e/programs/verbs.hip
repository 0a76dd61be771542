// The NIC, through libibverbs. A CASE needs a node with two NICs.
// hipcc: --offload-host-only -O1 -libverbs -lmlx5 -lhsa-runtime64
#include "verbs/devx.h"
#include "verbs/errors.h"
#include "verbs/events.h"
#include "verbs/gpu_memory.h"
#include "verbs/objects.h"
#include "verbs/peers.h"
#include "verbs/transfers.h"

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
