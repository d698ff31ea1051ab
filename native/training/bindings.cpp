// _core.Workshop: training's kernels, shared out among threads. Each method checks its arrays'
// shapes and writes into arrays that the caller made. No result depends on the number of threads.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <mutex>
#include <numeric>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "dispatch.h"
#include "threads.h"
#include "training/kernels.h"
#include "training/multiply.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace transduce::training {

extern const Kernels portable_training, avx2_training;

namespace {

template <size_t DIMENSIONS, class T = float>
using Dense = nb::ndarray<T, nb::ndim<DIMENSIONS>, nb::c_contig, nb::device::cpu>;
template <size_t DIMENSIONS>
using Maybe = std::optional<Dense<DIMENSIONS>>;
using Strided = nb::ndarray<float, nb::ndim<3>, nb::device::cpu>;

constexpr int ROWS_A_JOB = 64;
constexpr double PRODUCT_WORTH_A_THREAD = 1 << 18;  // multiplications

template <class Array>
void require_shape(const Array& array, std::initializer_list<size_t> shape) {
    size_t axis = 0;
    for (size_t size : shape)
        require(array.shape(axis++) == size && size < INT_MAX / 2, "an array has the wrong shape");
}

template <class Array>
float* data(const std::optional<Array>& array, std::initializer_list<size_t> shape) {
    if (array) require_shape(*array, shape);
    return array ? array->data() : nullptr;
}

View view(const Strided& array, size_t index) {
    const int64_t down = array.shape(1) > 1 ? array.stride(1) : 1;
    const int64_t across = array.shape(2) > 1 ? array.stride(2) : 1;
    require(down >= 0 && across >= 0 && (down == 1 || across == 1), "one stride must be 1");
    return {array.data() + int64_t(index) * array.stride(0), size_t(down), size_t(across)};
}

const Kernels& kernels_for([[maybe_unused]] const std::string& name) {
#if defined(__x86_64__)
    if (name.rfind("avx", 0) == 0) return avx2_training;
#endif
    return portable_training;
}

class Workshop {
public:
    Workshop(const std::string& name, int threads, bool int16)
        : products_(kernels_named(name)),
          kernels_(kernels_for(name)),
          int16_(int16),
          pool_(threads),
          scratch_(threads) {
        require(!int16 || &kernels_ != &portable_training, "int16 needs AVX2");
    }

    void multiply(Strided a, Strided b, Dense<3> out, float scale, Maybe<1> bias, bool relu,
                  bool add) {
        const size_t count = a.shape(0), m = a.shape(1), n = b.shape(1), k = a.shape(2);
        require_shape(b, {count, n, k});
        require_shape(out, {count, m, n});
        require(count && m && n && k, "a matrix is empty");
        const int threads = pool_.threads / std::gcd(pool_.threads, int(count));
        const double worth = 1 + double(m) * n * k / PRODUCT_WORTH_A_THREAD;
        std::vector<Multiplication> jobs;
        for (size_t i = 0; i < count; ++i) {
            const Multiplication whole = {
                view(a, i), view(b, i), out.data() + i * m * n, n,    int(m), int(n),
                int(k),     scale,      data(bias, {n}),        relu, add};
            for (const auto& part : whole.parts(std::min<double>(threads, worth)))
                jobs.push_back(part);
        }
        run(jobs.size(), jobs[0].scratch_size(), [&](int job, float* scratch) {
#if defined(__x86_64__)
            if (int16_) return jobs[job].run_in_int16(scratch);
#endif
            jobs[job].run(products_, scratch);
        });
    }

    // Sums each job's rows, for a bias's gradient. Given a ReLU's output, it first takes the
    // gradient back through that, into `gated`.
    void sum_rows(Dense<2> gradient, Maybe<2> activated, Maybe<2> gated, Dense<2> sums) {
        const size_t rows = gradient.shape(0), n = gradient.shape(1);
        require(!activated == !gated, "an array is missing");
        require_shape(sums, {jobs_for(rows), n});
        float *gate = data(activated, {rows, n}), *out = data(gated, {rows, n});
        const float* in = gradient.data();
        over_rows(rows, [&](int job, size_t first, size_t last) {
            float* __restrict total = sums.data() + job * n;
            std::fill_n(total, n, 0.f);
            for (size_t row = first * n; row < last * n; row += n) {
                if (gate)
                    for (size_t i = row; i < row + n; ++i) out[i] = in[i] * (gate[i] != 0);
                for (size_t i = 0; i < n; ++i) total[i] += (gate ? out : in)[row + i];
            }
        });
    }

    void add_norm(Dense<2> x, Maybe<2> y, double p, uint32_t seed, Maybe<1> gain, Maybe<1> bias,
                  float epsilon, Maybe<2> sum, Maybe<2> normed) {
        const size_t rows = x.shape(0), n = x.shape(1);
        const AddNorm all = add_norm_of(n, p, seed, data(gain, {n}), epsilon);
        require(!y == !sum && !gain == !bias && !gain == !normed, "an array is missing");
        float *added = data(y, {rows, n}), *shift = data(bias, {n});
        float *total = data(sum, {rows, n}), *out = data(normed, {rows, n});
        over_rows(rows, [&](int, int first, int last) {
            kernels_.add_norm(part_of(all, first, last), x.data(), added, shift, total, out);
        });
    }

    void add_norm_backward(Dense<2> gradient, Maybe<2> sum, double p, uint32_t seed, Maybe<1> gain,
                           float epsilon, Maybe<2> for_sum, Maybe<2> for_y, Maybe<2> for_norm) {
        const size_t rows = gradient.shape(0), n = gradient.shape(1);
        const AddNorm all = add_norm_of(n, p, seed, data(gain, {n}), epsilon);
        require(!gain == !sum && !gain == !for_sum && !gain == !for_norm, "an array is missing");
        float *total = data(sum, {rows, n}), *out = data(for_sum, {rows, n});
        float *dropped = data(for_y, {rows, n}), *sums = data(for_norm, {jobs_for(rows), 2 * n});
        over_rows(rows, [&](int job, int first, int last) {
            float* own = sums ? sums + job * 2 * n : nullptr;
            if (own) std::fill_n(own, 2 * n, 0.f);
            kernels_.add_norm_backward(part_of(all, first, last), gradient.data(), total, out,
                                       dropped, own);
        });
    }

    // q, k and v are [tokens, heads, d]. Sentence i has the rows from starts[i] to starts[i + 1].
    // A bias is [heads, offsets], with offset 0 in the middle; each sentence adds to its own
    // for_bias. Given gradients to fill, `out` is the output's gradient; otherwise it receives the
    // output.
    void attend(Dense<3> q, Dense<3> k, Dense<3> v, Maybe<2> bias, Dense<1, int32_t> query_starts,
                Dense<1, int32_t> key_starts, bool causal, Dense<3> out, Maybe<3> for_q,
                Maybe<3> for_k, Maybe<3> for_v, Maybe<3> for_bias) {
        const size_t n = q.shape(0), m = k.shape(0), heads = q.shape(1);
        const size_t d_k = q.shape(2), d_v = v.shape(2), offsets = bias ? bias->shape(1) : 0;
        const auto queries = starts_of(query_starts, n), keys = starts_of(key_starts, m);
        const size_t sentences = keys.size() - 1;
        require(queries.size() == keys.size(), "the two sides differ in sentences");
        require_shape(k, {m, heads, d_k});
        require_shape(v, {m, heads, d_v});
        require_shape(out, {n, heads, d_v});
        require(d_k && d_k % WIDTH_STEP == 0 && d_v % WIDTH_STEP == 0, "a width is not allowed");
        require(!for_q == !for_k && !for_q == !for_v && (bias || !for_bias), "an array is missing");
        float *dq = data(for_q, {n, heads, d_k}), *dk = data(for_k, {m, heads, d_k});
        float *dv = data(for_v, {m, heads, d_v}), *table = data(bias, {heads, offsets});
        float* dt = data(for_bias, {sentences, heads, offsets});
        std::vector<Head> shapes;
        size_t room = 0;
        for (size_t s = 0; s < sentences; ++s) {
            const int count = queries[s + 1] - queries[s], key_count = keys[s + 1] - keys[s];
            require(!bias || size_t(std::max(count, key_count) + WIDTH_STEP - 1) <= offsets / 2,
                    "the bias is too short");
            shapes.push_back({count, key_count, int(heads), int(d_k), int(d_v), causal});
            room = std::max(room, shapes.back().scratch_size());
        }
        run(sentences, room, [&](size_t s, float* scratch) {
            Head h = shapes[s];
            h.scratch = scratch;
            for (size_t head = 0; head < heads; ++head) {
                const size_t i = queries[s] * heads + head, j = keys[s] * heads + head;
                h.q = q.data() + i * d_k, h.k = k.data() + j * d_k, h.v = v.data() + j * d_v;
                if (table) h.bias = table + head * offsets + offsets / 2;
                if (dt) h.for_bias = dt + (s * heads + head) * offsets + offsets / 2;
                float* rows = out.data() + i * d_v;
                if (dq) kernels_.attend_backward(h, rows, dq + i * d_k, dk + j * d_k, dv + j * d_v);
                else kernels_.attend(h, rows);
            }
        });
    }

    double cross_entropy(Dense<2> logits, Dense<1, int64_t> target, float smoothing) {
        const size_t rows = logits.shape(0), n = logits.shape(1);
        require_shape(logits, {target.size(), n});
        const std::vector<int64_t> ids(target.data(), target.data() + rows);
        for (int64_t id : ids) require(id >= 0 && size_t(id) < n, "no such token");
        std::vector<float> losses(rows);
        run(rows, 0, [&](int row, float*) {
            losses[row] = kernels_.cross_entropy(logits.data() + row * n, n, ids[row], smoothing);
        });
        return std::accumulate(losses.begin(), losses.end(), 0.0);
    }

    int threads() const { return pool_.threads; }
    static size_t jobs_for(size_t rows) { return (rows + ROWS_A_JOB - 1) / ROWS_A_JOB; }

private:
    static AddNorm add_norm_of(size_t n, double p, uint32_t seed, float* gain, float epsilon) {
        require(n && n % WIDTH_STEP == 0, "a width is not allowed");
        require(p >= 0 && p < 1, "dropout is out of range");
        return {0,    0,      int(n), {seed, uint32_t(std::ldexp(p, 32)), float(1 / (1 - p))},
                gain, epsilon};
    }

    static AddNorm part_of(AddNorm job, int first, int last) {
        job.first = first, job.last = last;
        return job;
    }

    static std::vector<int> starts_of(const Dense<1, int32_t>& array, size_t rows) {
        const std::vector<int> starts(array.data(), array.data() + array.size());
        require(!starts.empty() && starts[0] == 0 && size_t(starts.back()) == rows &&
                    std::adjacent_find(starts.begin(), starts.end(), std::greater_equal<int>()) ==
                        starts.end(),
                "the sentences must cover the rows, and none may be empty");
        return starts;
    }

    template <class Job>
    void over_rows(size_t rows, Job job) {
        run(jobs_for(rows), 0, [&](size_t i, float*) {
            job(i, i * ROWS_A_JOB, std::min(rows, (i + 1) * ROWS_A_JOB));
        });
    }

    // Each thread takes one stretch of the jobs, and so mostly meets rows that are in its cache.
    template <class Job>
    void run(size_t count, size_t scratch, Job job) {
        nb::gil_scoped_release unlocked;
        std::lock_guard<std::mutex> lock(turn_);
        const size_t stretches = std::min<size_t>(count, pool_.threads);
        for (size_t i = 0; i < stretches; ++i) scratch_[i].reserve(scratch);
        pool_.run(stretches, 1, [&](size_t i, const Crew&) {
#if defined(__x86_64__)  // tiny gradients are otherwise many times slower
            const unsigned mode = _mm_getcsr(), flush_denormals = 0x8040;
            _mm_setcsr(mode | flush_denormals);
#endif
            for (size_t j = count * i / stretches; j < count * (i + 1) / stretches; ++j)
                job(j, scratch_[i].data());
#if defined(__x86_64__)
            _mm_setcsr(mode);
#endif
        });
    }

    const transduce::Kernels& products_;
    const Kernels& kernels_;
    const bool int16_;
    Pool pool_;
    std::vector<Buffer<float>> scratch_;
    std::mutex turn_;
};

}  // namespace
}  // namespace transduce::training

void bind_training(nb::module_& m) {
    using namespace transduce::training;
    // An array that had to be converted would be a copy, and the result would be lost with it.
    auto array = [](const char* name) { return nb::arg(name).noconvert().none(); };
    nb::class_<Workshop>(m, "Workshop")
        .def(nb::init<std::string, int, bool>())
        .def_prop_ro("threads", &Workshop::threads)
        .def_ro_static("width_step", &WIDTH_STEP)
        .def_static("jobs_for", &Workshop::jobs_for)
        .def("multiply", &Workshop::multiply, "a"_a.noconvert(), "b"_a.noconvert(),
             "out"_a.noconvert(), "scale"_a, array("bias"), "relu"_a, "add"_a)
        .def("sum_rows", &Workshop::sum_rows, "gradient"_a.noconvert(), array("activated"),
             array("gated"), "sums"_a.noconvert())
        .def("add_norm", &Workshop::add_norm, "x"_a.noconvert(), array("y"), "p"_a, "seed"_a,
             array("gain"), array("bias"), "epsilon"_a, array("sum"), array("normed"))
        .def("add_norm_backward", &Workshop::add_norm_backward, "gradient"_a.noconvert(),
             array("sum"), "p"_a, "seed"_a, array("gain"), "epsilon"_a, array("for_sum"),
             array("for_y"), array("for_norm"))
        .def("attend", &Workshop::attend, "q"_a, "k"_a, "v"_a, array("bias"), "query_starts"_a,
             "key_starts"_a, "causal"_a, "out"_a.noconvert(), array("for_q"), array("for_k"),
             array("for_v"), array("for_bias"))
        .def("cross_entropy", &Workshop::cross_entropy, "logits"_a.noconvert(), "target"_a,
             "smoothing"_a);
}
