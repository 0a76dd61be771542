// One rank's replica of the 32-64-64-1 MLP: its buffers, and the launches that make up a training step.
#pragma once

#include "device_array.h"
#include "kernels.h"

constexpr int BATCH = 64;
constexpr int LAYERS = 3;
constexpr int WIDTHS[LAYERS + 1] = {32, 64, 64, 1};

// All parameters lie in one array, so that one collective moves them: each layer's weights, then its biases.
constexpr int weight_offset(int layer)
{
    return layer == 0 ? 0 : weight_offset(layer - 1) + (WIDTHS[layer - 1] + 1) * WIDTHS[layer];
}

constexpr int bias_offset(int layer)
{
    return weight_offset(layer) + WIDTHS[layer] * WIDTHS[layer + 1];
}

constexpr int PARAMETERS = weight_offset(LAYERS);

class Model
{
  public:
    Model(const std::vector<float> &initial_parameters, hipStream_t stream)
        : parameters(initial_parameters), stream(stream)
    {
    }

    // Leaves the batch's loss in *loss.
    void forward(const DeviceArray &inputs, const DeviceArray &targets, float *loss)
    {
        for (int layer = 0; layer < LAYERS; layer++) {
            Matrix output = output_of(layer, outputs);
            linear_forward<<<tiles_of(output), TILE_THREADS, 0, stream>>>(
                input_of(layer, inputs), weight_of(layer, parameters), parameters.data + bias_offset(layer),
                layer + 1 < LAYERS, output);
        }
        mse<<<1, MSE_THREADS, 0, stream>>>(output_of(LAYERS - 1, outputs).data, targets.data, BATCH, loss,
                                           output_of(LAYERS - 1, output_gradients).data);
        HIP_CHECK(hipGetLastError());
    }

    // Fills `gradients` for the batch of the last forward().
    void backward(const DeviceArray &inputs)
    {
        for (int layer = LAYERS - 1; layer >= 0; layer--) {
            Matrix input = input_of(layer, inputs);
            Matrix output_gradient = output_of(layer, output_gradients);
            Matrix weight_gradient = weight_of(layer, gradients);
            weight_backward<<<tiles_of(weight_gradient), TILE_THREADS, 0, stream>>>(input, output_gradient,
                                                                                    weight_gradient);
            bias_backward<<<1, output_gradient.columns, 0, stream>>>(output_gradient,
                                                                     gradients.data + bias_offset(layer));
            if (layer > 0)
                input_backward<<<tiles_of(input), TILE_THREADS, 0, stream>>>(
                    output_gradient, weight_of(layer, parameters), input,
                    output_of(layer - 1, output_gradients));
        }
        HIP_CHECK(hipGetLastError());
    }

    // Updates the parameters, once `gradients` holds the sum over all ranks.
    void optimize(int world_size)
    {
        constexpr int threads = 256;
        adam<<<(PARAMETERS + threads - 1) / threads, threads, 0, stream>>>(
            parameters.data, gradients.data, means.data, variances.data, PARAMETERS, world_size,
            ++steps_taken);
        HIP_CHECK(hipGetLastError());
    }

    DeviceArray parameters;
    DeviceArray gradients{PARAMETERS};

  private:
    static constexpr int LAYER_STRIDE = BATCH * WIDTHS[1]; // room for the widest layer's output

    static Matrix weight_of(int layer, const DeviceArray &all)
    {
        return Matrix::row_major(all.data + weight_offset(layer), WIDTHS[layer], WIDTHS[layer + 1]);
    }

    static Matrix output_of(int layer, const DeviceArray &all)
    {
        return Matrix::row_major(all.data + layer * LAYER_STRIDE, BATCH, WIDTHS[layer + 1]);
    }

    Matrix input_of(int layer, const DeviceArray &inputs) const
    {
        return layer == 0 ? Matrix::row_major(inputs.data, BATCH, WIDTHS[0]) : output_of(layer - 1, outputs);
    }

    hipStream_t stream;
    DeviceArray outputs{LAYERS * LAYER_STRIDE};
    DeviceArray output_gradients{LAYERS * LAYER_STRIDE};
    DeviceArray means{PARAMETERS};
    DeviceArray variances{PARAMETERS};
    int steps_taken = 0;
};
