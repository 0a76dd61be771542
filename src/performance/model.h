/* The times that real GPUs would take, and how far off such times have been. Private to this module.
 * docs/prediction.md gives the method and the measurements. */
#pragma once

#include "counters/events.h"
#include "link/call.h"

#define MG_LAUNCH_NS 1900.0 /* Of a kernel that does nothing, behind another. */
#define MG_HOST_RATE 57.8   /* To and from the host, in bytes for each nanosecond. */

/* What takes most of a launch's time. */
enum mg_bound {
    MG_BOUND_LAUNCH,
    MG_BOUND_DISPATCH,
    MG_BOUND_LATENCY,
    MG_BOUND_VECTOR,
    MG_BOUND_MATRIX,
    MG_BOUND_SCALAR,
    MG_BOUND_LDS,
    MG_BOUND_L1,
    MG_BOUND_L2,
    MG_BOUND_L3,
    MG_BOUND_MEMORY,
    MG_BOUND_PEER,
    MG_BOUND_HOST,
    MG_BOUNDS,
};

const char *mg_model_bound_name(enum mg_bound bound);

/* The median error of a kind of prediction, on measurements that it was not fitted to. */
struct mg_accuracy {
    const char *kind;
    double median_error;
    uint32_t measurements;
    const char *chips; /* That those came from. */
};

struct mg_kernel_time {
    double ns;
    enum mg_bound bound;
    const struct mg_accuracy *accuracy; /* NULL where `ns` is not to be shown. */
    double peak_ns;                     /* For its FLOPs at the peak rates. */
    double memory_bytes;                /* The distinct ones that it reads, and that it writes. */
    double roofline_ns;
};

/* `counted` is the launch itself or one like it, or NULL if there is none. The caches are warm if it has just
 * run on the same data. */
struct mg_kernel_time mg_model_kernel(const struct mg_event_series *series,
                                      const struct mg_event_launch *launch,
                                      const struct mg_event_launch *counted, bool is_warm);

struct mg_call_time {
    double ns, latency_ns; /* The first includes the second. */
    double roofline_ns;    /* For its bytes at the links' peak rates. */
    uint64_t bytes;
};

struct mg_call_time mg_model_call(const struct mg_chip *chip, const struct mg_call *call, uint32_t nodes);

double mg_model_copy(const struct mg_chip *chip, const struct mg_event_copy *copy);

/* Of the link to one peer, in bytes for each nanosecond. */
double mg_model_peer_rate(const struct mg_chip *chip);

/* Both return NULL where there is to be no prediction: the kind is unmeasured, or its error is too large. */
const struct mg_accuracy *mg_accuracy_of_kernel(const struct mg_chip *chip, enum mg_bound bound,
                                                bool has_matrices);
const struct mg_accuracy *mg_accuracy_of_call(const struct mg_chip *chip);
