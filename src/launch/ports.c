/* Choosing the port at which a run's ranks meet. */
#include "launch/ports.h"

#include <errno.h>
#include <netinet/in.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "json/json.h"

static bool port_is_free(uint32_t port, const json_t *runs)
{
    for (size_t i = 0; i < json_array_size(runs); i++)
        if (mg_json_get_number(json_array_get(runs, i), "master_port") == port ||
            mg_json_get_number(json_array_get(runs, i), "launcher_port") == port)
            return false;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool taken = bind(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == EADDRINUSE;
    close(probe);
    return !taken;
}

/* A port stays unbound until rank 0 has started. Meanwhile a name in the abstract namespace, which nobody can
 * connect to, keeps other users' runs from choosing it. */
static bool claim_port(int claim, uint32_t port)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "morgana-port-%u", port);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return bind(claim, (struct sockaddr *)&address, size) == 0 || errno != EADDRINUSE;
}

uint32_t mg_ports_find_free(const struct mg_registry *registry, uint32_t other_than, int *claim)
{
    json_t *runs = mg_registry_list(registry);
    uint64_t start = mg_clock_ns() / 1000;
    uint32_t port = 0;
    *claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    for (uint32_t i = 0; i < MG_PORT_COUNT && !port; i++) {
        uint32_t candidate = MG_FIRST_PORT + (start + i) % MG_PORT_COUNT;
        if (candidate != other_than && port_is_free(candidate, runs) && claim_port(*claim, candidate))
            port = candidate;
    }
    json_decref(runs);
    return port;
}

bool mg_ports_read(const char *text, uint32_t *port, struct mg_error *error)
{
    return (mg_text_to_number(text, port) && *port != 0 && *port <= UINT16_MAX) ||
           mg_error_set(error, "MASTER_PORT must be a number from 1 to 65535, not '%s'", text);
}
