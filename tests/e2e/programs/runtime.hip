// What frameworks use of the HIP runtime. The cases are headers so that HIP's own are parsed only once.
// hipcc: --offload-arch=gfx950,gfx942,gfx90a,gfx1151 -lhiprtc

#include "runtime/copies.h"
#include "runtime/device_services.h"
#include "runtime/events.h"
#include "runtime/graphs.h"
#include "runtime/launches.h"
#include "runtime/memory.h"
#include "runtime/modules.h"
#include "runtime/peers.h"
#include "runtime/processes.h"
#include "runtime/streams.h"
#include "runtime/virtual_memory.h"

int main(int argc, char **argv)
{
    return run_cases(argc, argv);
}
