/* A job's counted series and launches, checked and joined to its timeline. Private to this module. */
#pragma once

#include "performance/model.h"
#include "timeline/timeline.h"

#define MG_NO_SLICE UINT32_MAX

struct mg_job_launch {
    const struct mg_event_launch *event;
    uint32_t slice; /* Or MG_NO_SLICE. */
    bool is_warm;   /* It was counted, and reads what one just before it read. */
    struct mg_kernel_time time;
};

struct mg_job_series {
    const struct mg_event_series *event;
    uint32_t group, label;
    struct mg_job_launch *launches;
    const struct mg_event_instruction **instructions;
    size_t launch_count, launch_capacity, instruction_count, instruction_capacity;

    uint64_t groups, counted_groups, counted_launches, executed;
    double scale; /* From its instructions' counts to those of all its launches. */
};

struct mg_job_launches {
    const struct mg_timeline *timeline;
    struct mg_job_series *series;
    size_t count, capacity;
    bool is_damaged; /* Events that made no sense were left out. */
};

struct mg_job_launches mg_launches_gather(const struct mg_timeline *timeline);
void mg_launches_free(struct mg_job_launches *launches);

/* Whether it is one of the copies and fills of HIP and ROCr, which the program did not write. */
bool mg_is_runtime_kernel(const char *name);

/* A count or time for JSON. Damaged events can give any number. */
static inline int64_t mg_whole(double value)
{
    return value > 0 && value < 0x1p60 ? (int64_t)(value + 0.5) : 0;
}

static inline int64_t mg_sum(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* A share, to four places. */
static inline json_t *mg_share(double part, double whole)
{
    return json_real((double)mg_whole(1e4 * part / whole) / 1e4);
}

static inline double mg_field(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline void mg_add_to_field(json_t *object, const char *key, int64_t amount)
{
    json_object_set_new(object, key,
                        json_integer(mg_sum(json_integer_value(json_object_get(object, key)), amount)));
}
