// Trains a small MLP with data parallelism: one process for each GPU, with gradients all-reduced by RCCL.
//
// The launcher sets RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT; with none of them set, it
// trains alone. DDP_STEPS (50) is the number of optimizer steps.
//
// hipcc: --offload-arch=gfx950,gfx942,gfx90a,gfx1100,gfx1151,gfx1201 -lrccl

#include "model.h"
#include "replicas.h"

// A linear congruential generator, so that every C++ library gives the same data.
class Random
{
  public:
    explicit Random(uint64_t seed) : state(seed)
    {
    }

    // Uniform in [-1, 1).
    float next()
    {
        state = state * 6364136223846793005u + 1442695040888963407u;
        return (state >> 40) * 0x1p-23f - 1;
    }

  private:
    uint64_t state;
};

static std::vector<float> initial_parameters(Random &random)
{
    std::vector<float> parameters;
    for (int layer = 0; layer < LAYERS; layer++)
        for (int i = weight_offset(layer); i < weight_offset(layer + 1); i++)
            parameters.push_back(random.next() / std::sqrt(float(WIDTHS[layer])));
    return parameters;
}

static std::vector<float> batch_inputs(Random &random)
{
    std::vector<float> inputs(BATCH * WIDTHS[0]);
    for (float &input : inputs)
        input = random.next();
    return inputs;
}

// The function to learn. It is the same on every rank, and not linear.
static std::vector<float> batch_targets(const std::vector<float> &inputs)
{
    std::vector<float> targets;
    for (int sample = 0; sample < BATCH; sample++) {
        const float *x = &inputs[sample * WIDTHS[0]];
        targets.push_back(x[0] * x[1] + std::fabs(x[2]) - 2 * x[3]);
    }
    return targets;
}

// Judges the run from each rank's first and last loss, and its final parameters.
static bool training_succeeded(const std::vector<float> &losses, const std::vector<float> &parameters)
{
    bool succeeded = true;
    for (size_t rank = 0; rank < losses.size() / 2; rank++) {
        if (!(losses[2 * rank + 1] < losses[2 * rank])) {
            std::fprintf(stderr, "ddp_mlp: the loss of rank %zu did not fall\n", rank);
            succeeded = false;
        }
        if (std::memcmp(&parameters[rank * PARAMETERS], &parameters[0], PARAMETERS * sizeof(float)) != 0) {
            std::fprintf(stderr, "ddp_mlp: the parameters of rank %zu differ from rank 0's\n", rank);
            succeeded = false;
        }
    }
    return succeeded;
}

static bool train(const Rank &rank, int steps)
{
    Replicas replicas(rank);

    // Each rank draws its own data and its own parameters; the broadcast makes the replicas equal.
    Random random(rank.index + 1);
    Model model(initial_parameters(random), replicas.stream);
    std::vector<float> samples = batch_inputs(random);
    DeviceArray inputs(samples), targets(batch_targets(samples));
    DeviceArray first_and_last_loss(2);

    replicas.broadcast(model.parameters);
    model.forward(inputs, targets, &first_and_last_loss.data[0]);
    for (int step = 0; step < steps; step++) {
        model.backward(inputs);
        replicas.sum(model.gradients);
        model.optimize(rank.world_size);
        model.forward(inputs, targets, &first_and_last_loss.data[1]);
    }

    std::vector<float> losses = replicas.gather(first_and_last_loss);
    std::vector<float> parameters = replicas.gather(model.parameters);
    std::printf("rank %d of %d: first loss %.6e, last loss %.6e after %d steps\n", rank.index,
                rank.world_size, losses[2 * rank.index], losses[2 * rank.index + 1], steps);
    return rank.index != 0 || training_succeeded(losses, parameters);
}

int main()
{
    Rank rank = rank_from_environment();
    if (!train(rank, number_from_environment("DDP_STEPS", 50, 1, INT_MAX)))
        return EXIT_FAILURE;
    if (rank.index == 0)
        std::puts("ddp_mlp_ok");
}
