/* The readings, in amdgpu's files: those of hwmon for rocm-smi, and the table of metrics for amd-smi. */
#include "driver/sensors.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "driver/activity.h"
#include "driver/paths.h"
#include "node/identity.h"

#define METRICS_FILE "gpu_metrics"
#define IDLE_POWER_DIVISOR 5 /* An MI300X idles at about a fifth of its cap. */
#define ENERGY_UNITS_PER_JOULE 65536

struct clocks {
    uint16_t engine, soc, memory, video[4];
};

/* Linux's gpu_metrics_v1_3. */
struct metrics {
    uint16_t size;
    uint8_t format_revision, content_revision;
    uint16_t edge_celsius, junction_celsius, memory_celsius, regulator_celsius[3];
    uint16_t engine_activity, memory_activity, video_activity;
    uint16_t socket_power;
    uint64_t energy, time_stamp;
    struct clocks average_mhz, current_mhz;
    uint8_t more_sensors[52];
};
_Static_assert(sizeof(struct metrics) == 120, "the size is part of the format");

#define AT(member) offsetof(struct mg_readings, member)

static const struct sensor {
    const char *name;
    bool is_in_hwmon;
    size_t offset;
    uint64_t scale;
} sensors[] = {
    {"gpu_busy_percent", false, AT(busy_percent), 1},
    {"mem_busy_percent", false, AT(memory_busy_percent), 1},
    {"power1_average", true, AT(watts), 1000000},
    {"temp1_input", true, AT(edge_celsius), 1000},
    {"temp2_input", true, AT(junction_celsius), 1000},
    {"temp3_input", true, AT(memory_celsius), 1000},
};

static struct mg_readings readings_at(const struct mg_profile *profile, struct mg_load load)
{
    unsigned idle_watts = profile->power_cap_watts / IDLE_POWER_DIVISOR;
    unsigned more_watts = profile->power_cap_watts - idle_watts;
    return (struct mg_readings){
        .busy_percent = load.percent,
        .memory_busy_percent = load.percent / 2,
        .watts = idle_watts + more_watts * load.percent / 100,
        .edge_celsius = 35 + 30 * load.percent / 100,
        .junction_celsius = 40 + 40 * load.percent / 100,
        .memory_celsius = 35 + 25 * load.percent / 100,
        .millijoules = idle_watts * mg_clock_ms() + more_watts * load.busy_ms,
    };
}

struct mg_readings mg_sensors_read(const struct mg_profile *profile, unsigned gpu)
{
    return readings_at(profile, mg_activity_measure(gpu));
}

static struct metrics metrics_of(const struct mg_profile *profile, struct mg_readings readings)
{
    struct metrics table;
    memset(&table, 0xff, sizeof table); /* All ones say that there is no such sensor. */
    table.size = sizeof table;
    table.format_revision = 1;
    table.content_revision = 3;
    table.edge_celsius = (uint16_t)readings.edge_celsius;
    table.junction_celsius = (uint16_t)readings.junction_celsius;
    table.memory_celsius = (uint16_t)readings.memory_celsius;
    table.engine_activity = (uint16_t)readings.busy_percent;
    table.memory_activity = (uint16_t)readings.memory_busy_percent;
    table.socket_power = (uint16_t)readings.watts;
    table.energy = readings.millijoules * ENERGY_UNITS_PER_JOULE / 1000;
    table.time_stamp = mg_clock_ns();
    table.current_mhz.engine = (uint16_t)profile->engine_mhz;
    table.current_mhz.memory = (uint16_t)profile->memory_mhz;
    table.average_mhz = table.current_mhz;
    return table;
}

static unsigned long long value_of(const struct sensor *sensor, struct mg_readings readings)
{
    return *(const unsigned *)((const char *)&readings + sensor->offset) * sensor->scale;
}

void mg_sensors_write(struct mg_tree *tree, const struct mg_profile *profile, const char *device,
                      unsigned gpu)
{
    struct mg_readings idle = readings_at(profile, (struct mg_load){0});
    struct metrics table = metrics_of(profile, idle);
    mg_tree_enter(tree, "%s", device);
    mg_tree_write_bytes(tree, METRICS_FILE, &table, sizeof table);
    for (const struct sensor *sensor = sensors; sensor < sensors + MG_COUNT(sensors); sensor++) {
        mg_tree_enter(tree, sensor->is_in_hwmon ? "%s/hwmon/hwmon%u" : "%s", device, gpu);
        mg_tree_write(tree, sensor->name, "%llu\n", value_of(sensor, idle));
    }
    mg_tree_write(tree, "name", "amdgpu\n");
    mg_tree_write(tree, "power1_cap", "%u000000\n", profile->power_cap_watts);
    mg_tree_write(tree, "temp1_label", "edge\n");
    mg_tree_write(tree, "temp2_label", "junction\n");
    mg_tree_write(tree, "temp3_label", "mem\n");
}

static bool find_gpu(const struct mg_node_config *config, const char *path, unsigned *gpu)
{
    MG_AUTO_FREE char *real = realpath(path, NULL);
    for (*gpu = 0; real && *gpu < config->gpu_count; ++*gpu) {
        char address[24];
        snprintf(address, sizeof address, "/" MG_PCI_DOMAIN_TEXT ":%02x:00.0/",
                 mg_identity_bus(config, *gpu));
        if (strstr(real, address))
            return true;
    }
    return false;
}

int mg_sensors_open(const char *path, int flags)
{
    const struct sensor *sensor = NULL;
    for (size_t i = 0; i < MG_COUNT(sensors); i++)
        if (strcmp(basename(path), sensors[i].name) == 0)
            sensor = &sensors[i];
    if ((!sensor && strcmp(basename(path), METRICS_FILE) != 0) || flags & (O_PATH | O_DIRECTORY))
        return -1;
    const struct mg_node_config *config = mg_paths_node_config();
    unsigned gpu;
    if (!config || !find_gpu(config, path, &gpu))
        return -1;

    struct mg_readings readings = mg_sensors_read(&config->profile, gpu);
    struct metrics table = metrics_of(&config->profile, readings);
    int file = memfd_create(basename(path), flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    if (file < 0)
        return -1;
    if ((sensor ? dprintf(file, "%llu\n", value_of(sensor, readings)) : write(file, &table, sizeof table)) >
            0 &&
        lseek(file, 0, SEEK_SET) == 0)
        return file;
    close(file);
    return -1;
}
