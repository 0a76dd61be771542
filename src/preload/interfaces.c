/* Adds a node's own interface to the host's. quirks/node_interface.h says why. */
#include <net/if.h>
#include <netinet/in.h>
#include <pthread.h>
#include <string.h>

#include "driver/paths.h"
#include "preload/next.h"
#include "quirks/node_interface.h"

static struct sockaddr_in address = {.sin_family = AF_INET}, mask = {.sin_family = AF_INET};

/* It ends every list. freeifaddrs frees a list as one block, and so leaves it alone. */
static struct ifaddrs interface = {
    .ifa_name = (char[]){MG_NODE_INTERFACE},
    .ifa_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING,
    .ifa_addr = (struct sockaddr *)&address,
    .ifa_netmask = (struct sockaddr *)&mask,
};

static void set_address(void)
{
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK + mg_paths_node_config()->node_rank);
    mask.sin_addr.s_addr = htonl(IN_CLASSA_NET);
}

MG_EXPORT int getifaddrs(struct ifaddrs **list)
{
    int status = mg_next()->getifaddrs(list);
    const char *wanted = getenv(MG_NODE_INTERFACE_VARIABLE);
    if (status != 0 || !*list || !wanted || strcmp(wanted, MG_NODE_INTERFACE) != 0 || !mg_paths_node_config())
        return status;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_address);
    struct ifaddrs *last = *list;
    while (last->ifa_next)
        last = last->ifa_next;
    last->ifa_next = &interface;
    return 0;
}
