/* A NIC's accesses for the race checker. What other nodes do is out of sight, so the NIC is taken to know
 * all that any host of this node does, and hosts to know of its writes at once. */
#include "nic/races.h"

#include <unistd.h>

#include "check/race/queue.h"
#include "check/settings.h"

static struct mg_race_queue *own_queue(void)
{
    static struct mg_race_queue *queue;
    static pid_t owner;
    if (!(mg_check_enabled() & MG_CHECK_RACE))
        return NULL;
    if (owner != getpid())
        queue = mg_race_add_queue(MG_SLOT_NIC, 0, 0, NULL);
    owner = getpid();
    return queue;
}

/* The rest of the piece that holds the area's first byte. Its addresses are morgana's own. */
static struct mg_mapping mapping_of(struct mg_area area)
{
    const struct mg_pinned_piece *piece = mg_area_piece(area);
    const struct mg_backing *backing = piece->backing;
    char *host = piece->host + (area.offset - piece->start);
    return (struct mg_mapping){
        .start = (uintptr_t)host,
        .size = piece->end - area.offset,
        .host = (uint8_t *)host,
        .physical = backing ? mg_backing_physical(backing, host) : 0,
        .type.home = mg_backing_home(backing) < 0 ? MG_HOME_HOST : MG_HOME_PEER,
    };
}

void mg_nic_races_access(enum mg_dma_role role, struct mg_area area, size_t size, bool writes)
{
    struct mg_race_queue *queue = role == MG_DMA_RECORD ? NULL : own_queue();
    if (!queue)
        return;
    mg_race_hear_hosts(queue);
    for (size_t done = 0; done < size;) {
        struct mg_mapping mapping = mapping_of(mg_area_at(area, done));
        mapping.size = mg_min(mapping.size, size - done);
        /* A host thread may have found the data there by polling it, which cannot be seen. */
        if (writes || mapping.type.home != MG_HOME_HOST)
            mg_race_copy(queue, &mapping, mapping.start, mapping.size, writes);
        done += mapping.size;
    }
    if (writes)
        mg_race_signal(queue, NULL, 0);
}

void mg_nic_races_signal(struct mg_area area)
{
    struct mg_race_queue *queue = own_queue();
    if (!queue)
        return;
    struct mg_mapping mapping = mapping_of(area);
    mg_race_hear_hosts(queue);
    mg_race_signal(queue, &mapping, mapping.start);
}

void mg_nic_races_hear(struct mg_area area)
{
    struct mg_race_queue *queue = own_queue();
    if (!queue)
        return;
    struct mg_mapping mapping = mapping_of(area);
    mg_race_hear_word(queue, &mapping, mapping.start);
}
