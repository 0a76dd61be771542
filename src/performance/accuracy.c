/* The measured errors of docs/prediction.md. A change to the model needs them measured again. */
#include "performance/model.h"

#define LARGEST_MEDIAN_ERROR 0.4

static const struct mg_accuracy launches = {"kernels bound by their launch", 0.27, 41, "MI300A"};
static const struct mg_accuracy latency = {"kernels bound by latency", 0.10, 216, "MI300A, MI300X and MI210"};
static const struct mg_accuracy units = {"kernels bound by a unit of the CU", 0.30, 13, "MI300A"};
static const struct mg_accuracy l1 = {"kernels bound by L1", 0.28, 13, "MI300A"};
static const struct mg_accuracy memory = {"kernels bound by L2, L3 or memory", 0.15, 90,
                                          "MI300A, MI300X, MI250X and MI210"};
static const struct mg_accuracy matrices = {"kernels with matrix products", 0.15, 124, "MI355X"};
static const struct mg_accuracy collectives = {"all-reduce", 0.23, 75, "MI300X, MI325X and MI355X"};

static const struct mg_accuracy *if_good(const struct mg_chip *chip, const struct mg_accuracy *accuracy)
{
    bool is_cdna = !mg_isa_features(chip->target)->has_wave32;
    return is_cdna && accuracy && accuracy->median_error <= LARGEST_MEDIAN_ERROR ? accuracy : NULL;
}

/* No measured kernel was bound by its matrix units, whose clock drops under load, or by a link. */
const struct mg_accuracy *mg_accuracy_of_kernel(const struct mg_chip *chip, enum mg_bound bound,
                                                bool has_matrices)
{
    static const struct mg_accuracy *const by_bound[MG_BOUNDS] = {
        [MG_BOUND_LAUNCH] = &launches, [MG_BOUND_DISPATCH] = &launches, [MG_BOUND_LATENCY] = &latency,
        [MG_BOUND_VECTOR] = &units,    [MG_BOUND_SCALAR] = &units,      [MG_BOUND_LDS] = &units,
        [MG_BOUND_L1] = &l1,           [MG_BOUND_L2] = &memory,         [MG_BOUND_L3] = &memory,
        [MG_BOUND_MEMORY] = &memory,
    };
    return if_good(chip, has_matrices && by_bound[bound] ? &matrices : by_bound[bound]);
}

const struct mg_accuracy *mg_accuracy_of_call(const struct mg_chip *chip)
{
    return if_good(chip, chip->link_megabytes_per_second ? &collectives : NULL);
}
