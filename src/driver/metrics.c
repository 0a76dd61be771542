/* A GPU's table of metrics, from which amdsmi answers for its activity, power and clocks. */
#include "driver/metrics.h"

#include <string.h>

struct clocks {
    uint16_t engine, soc, memory, video[4];
};

/* Linux's gpu_metrics_v1_3. */
struct table {
    uint16_t size;
    uint8_t format_revision, content_revision;
    uint16_t temperatures[6];
    uint16_t engine_activity, memory_activity, video_activity;
    uint16_t socket_power;
    uint64_t energy, time_stamp;
    struct clocks average_mhz, current_mhz;
    uint8_t more_sensors[52];
};
_Static_assert(sizeof(struct table) == 120, "the size is part of the format");

void mg_metrics_write(struct mg_tree *tree, const struct mg_profile *profile)
{
    struct table table;
    memset(&table, 0xff, sizeof table); /* All ones say that there is no such sensor. */
    table.size = sizeof table;
    table.format_revision = 1;
    table.content_revision = 3;
    table.engine_activity = table.memory_activity = 0;
    table.current_mhz.engine = (uint16_t)profile->engine_mhz;
    table.current_mhz.memory = (uint16_t)profile->memory_mhz;
    table.average_mhz = table.current_mhz;
    mg_tree_write_bytes(tree, "gpu_metrics", &table, sizeof table);
}
