#include "training/multiply.h"

#include <algorithm>

#include "training/transpose.h"

namespace transduce::training {
namespace {

constexpr int LINE = 16;  // rows a power of two apart would crowd into a few sets of the cache

// The kernel applies its ReLU to what it has summed, so that sum must be whole.
int depth_of(const Multiplication& p) { return p.relu ? p.k : std::min(p.k, DEPTH); }

// b [columns, depth] as the kernel reads it: [column / PANEL][depth][PANEL], in whole BLOCKs.
void pack(View b, int columns, int depth, float scale, float* out) {
    const int whole = columns / PANEL * PANEL;
    std::fill(out + size_t(whole) * depth, out + size_t(round_up(columns, BLOCK)) * depth, 0.f);
    if (b.across == 1) {
        for (int c = 0; c < columns; c += PANEL)
            transpose(b.from(c, 0).values, b.down, std::min(PANEL, columns - c), depth, scale,
                      out + size_t(c) * depth, PANEL);
        return;
    }
    for (int step = 0; step < depth; ++step, out += PANEL) {
        const float* __restrict from = b.from(0, step).values;
        float* __restrict to = out;
        for (int c = 0; c < whole; c += PANEL, from += PANEL, to += size_t(PANEL) * depth)
            for (int i = 0; i < PANEL; ++i) to[i] = scale * from[i];
        for (int i = 0; i < columns - whole; ++i) to[i] = scale * from[i];
    }
}

// The kernel writes whole BLOCKs, so the last few columns go by way of `spare`.
void product_of_any_width(const transduce::Kernels& kernels, Product p, float* spare) {
    float* const ragged = p.out + p.last / BLOCK * BLOCK;
    const size_t left = p.last % BLOCK, stride = p.out_stride;
    p.last -= left;
    kernels.product(p);
    if (!left) return;
    p.first = p.last;
    p.last += BLOCK;
    p.out = spare;
    p.out_stride = BLOCK;
    for (int r = 0; r < p.rows.count; ++r)
        std::copy_n(ragged + r * stride, left, spare + r * BLOCK);
    kernels.product(p);
    for (int r = 0; r < p.rows.count; ++r)
        std::copy_n(spare + r * BLOCK, left, ragged + r * stride);
}

}  // namespace

std::vector<Multiplication> Multiplication::parts(int count) const {
    int height = m, width = n;
    for (int across = 1; across <= count; ++across) {
        const int down = count / across;
        const int h = round_up((m + down - 1) / down, 2);
        const int w = round_up((n + across - 1) / across, BLOCK);
        auto cost = [](int64_t h, int64_t w) { return h * w + 8 * (h + w); };  // sums, and copies
        if (cost(h, w) < cost(height, width)) height = h, width = w;
    }
    std::vector<Multiplication> found;
    for (int r = 0; r < m; r += height)
        for (int c = 0; c < n; c += width)
            found.push_back({a.from(r, 0), b.from(c, 0), out + r * out_stride + c, out_stride,
                             std::min(height, m - r), std::min(width, n - c), k, scale,
                             bias ? bias + c : nullptr, relu, add});
    return found;
}

size_t Multiplication::scratch_size() const {
    return COLUMNS + ROWS * BLOCK +
           size_t(COLUMNS + ROWS) * (std::max(depth_of(*this), DEPTH) + LINE);
}

void Multiplication::run(const transduce::Kernels& kernels, float* scratch) const {
    const int most = depth_of(*this);
    float *shift = scratch, *spare = shift + COLUMNS, *packed = spare + ROWS * BLOCK;
    float* turned = packed + size_t(COLUMNS) * most;
    for (int c = 0; c < n; c += COLUMNS)
        for (int step = 0; step < k; step += most) {
            const int columns = std::min(COLUMNS, n - c), depth = std::min(most, k - step);
            pack(b.from(c, step), columns, depth, scale, packed);
            std::fill_n(shift, COLUMNS, 0.f);
            if (bias && step == 0) std::copy_n(bias + c, columns, shift);
            for (int r = 0; r < m; r += ROWS) {
                Rows rows = {a.from(r, step).values, nullptr, a.down, std::min(ROWS, m - r)};
                if (a.across != 1) {
                    transpose(a.from(r, step).values, a.across, depth, rows.count, 1, turned,
                              depth + LINE);
                    rows = {turned, nullptr, size_t(depth + LINE), rows.count};
                }
                Product p = {{packed, nullptr, nullptr, shift, depth},
                             rows,
                             0,
                             columns,
                             out + r * out_stride + c,
                             out_stride};
                if (relu) p.activation = Activation::relu;
                if (add || step) p.combine = Combine::add;
                product_of_any_width(kernels, p, spare);
            }
        }
}

}  // namespace transduce::training
