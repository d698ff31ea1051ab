// A Multiplication in 16-bit integers, which AVX2 multiplies twice as fast as floats.
//
// Each stretch of a row of a or b is scaled to a length of 32,000, and rounded. No element then
// passes 16 bits and, by Cauchy-Schwarz, no sum of products passes 32. The error is about 2e-4 of
// a typical result: a tenth of bfloat16's.
//
// A 32-bit word holds elements j and j + half of a stretch. The instruction adds their products.
#include "simd.h"
#include "training/multiply.h"
#include "training/transpose.h"

namespace transduce::training {
namespace {

constexpr float LENGTH = 32000;
constexpr int WORDS = DEPTH / 2, TILE = 4;

INLINE int least(int a, int b) { return a < b ? a : b; }

INLINE Bits words(Floats low, Floats high, Floats factor) {
    auto rounded = [&](Floats x) { return (Bits)fused(x, factor, splat(ROUNDER)); };
    return (Bits)_mm256_blend_epi16((__m256i)rounded(low), (__m256i)(rounded(high) << 16), 0xAA);
}

// Gives what undoes the scaling, so NaN and infinity come through to the result.
INLINE Floats unit_of(Floats squares) { return (Floats)_mm256_sqrt_ps(squares) * (1 / LENGTH); }
INLINE Floats inverse(Floats unit) { return unit > 0.f ? 1.f / unit : Floats{}; }

// Rows that lie along memory become [row][WORDS].
void round_rows(View x, int rows, int depth, int half, float* out, float* units) {
    float padded[DEPTH];
    for (int r = 0; r < rows; ++r, out += WORDS) {
        const float* row = x.from(r, 0).values;
        if (depth < 2 * half) {
            std::memset(padded, 0, 2 * half * sizeof(float));
            row = static_cast<float*>(std::memcpy(padded, row, depth * sizeof(float)));
        }
        Floats low = {}, high = {};
        for (int j = 0; j < half; j += LANES) {
            __builtin_prefetch(x.from(r + 3, 2 * j).values);
            low = fused(load(row + j), load(row + j), low);
            high = fused(load(row + half + j), load(row + half + j), high);
        }
        const Floats unit = unit_of(splat(sum(low + high))), factor = inverse(unit);
        units[r] = unit[0];
        for (int j = 0; j < half; j += LANES)
            store(out + j, words(load(row + j), load(row + half + j), factor));
    }
}

// Rows in either layout become [row / PANEL][half][PANEL].
void round_panels(View x, int rows, int depth, int half, float* out, float* units) {
    alignas(64) float panel[DEPTH * PANEL];
    for (int r = 0; r < rows; r += PANEL) {
        const int count = least(PANEL, rows - r);
        const float* from = x.from(r, 0).values;
        if (count < PANEL || depth < 2 * half) std::memset(panel, 0, 2 * half * PANEL * 4);
        if (x.across == 1) {
            transpose(from, x.down, count, depth, 1, panel, PANEL);
        } else if (count < PANEL) {
            for (int j = 0; j < depth; ++j)
                std::memcpy(panel + j * PANEL, from + j * x.across, count * sizeof(float));
        } else {
            for (int j = 0; j < depth; ++j, from += x.across) {
                __builtin_prefetch(from + 2 * PANEL - 1, 0, 2);
                store(panel + j * PANEL, load(from));
                store(panel + j * PANEL + LANES, load(from + LANES));
            }
        }
        const int size = half * PANEL;
        Floats squares[4] = {};
        for (int i = 0; i < 2 * size; i += 4 * LANES) UNROLLED
            for (int v = 0; v < 4; ++v) {
                const Floats value = load(panel + i + v * LANES);
                squares[v] = fused(value, value, squares[v]);
            }
        for (int v = 0; v < 2; ++v) {
            const Floats unit = unit_of(squares[v] + squares[v + 2]), factor = inverse(unit);
            store(units + r + v * LANES, unit);
            UNROLLED for (int i = v * LANES; i < size; i += PANEL)
                store(out + r * half + i, words(load(panel + i), load(panel + size + i), factor));
        }
    }
}

struct Block {
    const float *a, *b, *a_units, *b_units, *shift;
    int rows, half;
    float* out;
    size_t stride;
    bool add, relu;
};

// All the rows of a block, against one panel of b. `IN_PANELS` is the layout of a.
template <bool IN_PANELS>
void strip(const Block p) {
    constexpr int DOWN = IN_PANELS ? 1 : WORDS, ALONG = IN_PANELS ? PANEL : 1;
    for (int row = 0; row < p.rows; row += TILE) {
        const float* a = p.a + (IN_PANELS ? row / PANEL * PANEL * p.half + row % PANEL : row * WORDS);
        float* out = p.out + row * p.stride;
        UNROLLED for (int r = 0; r < TILE; ++r) __builtin_prefetch(out + r * p.stride, 1);
        Bits sums[TILE][2] = {};
        const float* b = p.b;
        for (int left = p.half; left > 0; left -= 4) {
            UNROLLED for (int step = 0; step < 4; ++step, a += ALONG, b += PANEL) {
                UNROLLED for (int r = 0; r < TILE; ++r) {
                    const __m256i x = _mm256_set1_epi32(load<int32_t>(a + r * DOWN));
                    sums[r][0] += (Bits)_mm256_madd_epi16(x, load<__m256i>(b));
                    sums[r][1] += (Bits)_mm256_madd_epi16(x, load<__m256i>(b + LANES));
                    // Otherwise the compiler regroups the sums, and runs out of registers.
                    asm volatile("" : "+x"(sums[r][0]), "+x"(sums[r][1]));
                }
            }
        }
        UNROLLED for (int r = 0; r < TILE; ++r) UNROLLED
            for (int v = 0; v < 2; ++v) {
                if (row + r >= p.rows) break;
                float* to = out + r * p.stride + v * LANES;
                Floats y = __builtin_convertvector((Ints)sums[r][v], Floats) * p.a_units[row + r];
                y = fused(y, load(p.b_units + v * LANES), load(p.shift + v * LANES));
                if (p.add) y += load(to);
                store(to, p.relu ? larger(Floats{}, y) : y);
            }
    }
}

// A strip is PANEL wide, so the last few columns go by way of `spare`.
void strip_of_width(Block p, int width, bool in_panels) {
    const auto whole = in_panels ? strip<true> : strip<false>;
    if (width >= PANEL) return whole(p);
    float spare[ROWS][PANEL] = {}, *const out = p.out;
    const size_t stride = p.stride, bytes = width * sizeof(float);
    for (int r = 0; r < p.rows; ++r) std::memcpy(spare[r], out + r * stride, bytes);
    p.out = spare[0], p.stride = PANEL;
    whole(p);
    for (int r = 0; r < p.rows; ++r) std::memcpy(out + r * stride, spare[r], bytes);
}

}  // namespace

void Multiplication::run_in_int16(float* scratch) const {
    float *shift = scratch, *b_units = shift + COLUMNS, *a_units = b_units + COLUMNS;
    float *a_words = a_units + ROWS, *b_words = a_words + ROWS * WORDS;
    const bool in_panels = a.across != 1;
    for (int c = 0; c < n; c += COLUMNS)
        for (int step = 0; step < k; step += DEPTH) {
            const int columns = least(COLUMNS, n - c), depth = least(DEPTH, k - step);
            const int half = (depth + 2 * LANES - 1) / (2 * LANES) * LANES;
            round_panels(b.from(c, step), columns, depth, half, b_words, b_units);
            for (int i = 0; i < columns; ++i) {
                b_units[i] *= scale;
                shift[i] = bias && step == 0 ? bias[c + i] : 0;
            }
            for (int r = 0; r < m; r += ROWS) {
                const int rows = least(ROWS, m - r);
                const auto round = in_panels ? round_panels : round_rows;
                round(a.from(r, step), rows, depth, half, a_words, a_units);
                for (int i = 0; i < columns; i += PANEL)
                    strip_of_width({a_words, b_words + i * half, a_units, b_units + i, shift + i,
                                    rows, half, out + r * out_stride + c + i, out_stride,
                                    add || step, relu && step + depth == k},
                                   columns - i, in_panels);
            }
        }
}

}  // namespace transduce::training
