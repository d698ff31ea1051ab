// Products of any two float matrices, on the translation engine's `product` kernel.
#pragma once

#include <vector>

#include "../kernels.h"
#include "buffer.h"

namespace transduce::training {

// A block of a (ROWS × DEPTH) and a block of b (COLUMNS × DEPTH) share the second-level cache.
constexpr int ROWS = 96, COLUMNS = 256, DEPTH = 256;

// A matrix with one stride of 1: as it is stored, or transposed.
struct View {
    const float* values;
    size_t down, across;

    __attribute__((always_inline)) View from(size_t row, size_t column) const {
        return {values + row * down + column * across, down, across};
    }
};

// out [m, n] = scale · a [m, k] · b [n, k]ᵀ + bias; then a ReLU, or added to what out held.
struct Multiplication {
    View a, b;
    float* out;
    size_t out_stride;
    int m, n, k;
    float scale;
    const float* bias;  // or null
    bool relu, add;

    // At most `count` parts that cover the output, as square as may be. No part splits the sum
    // over k, so their number does not change the result.
    std::vector<Multiplication> parts(int count) const;
    size_t scratch_size() const;
    void run(const transduce::Kernels& kernels, float* scratch) const;
    void run_in_int16(float* scratch) const;  // needs AVX2
};

}  // namespace transduce::training
