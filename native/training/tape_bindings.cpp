// _core.Tape: tape.h, with its arrays checked and kept alive.
#include "training/arrays.h"
#include "training/tape.h"

using namespace nb::literals;

namespace transduce::training {
namespace {

class CheckedTape {
public:
    CheckedTape(Workers& workers, Dense<1, int32_t> sources, Dense<1, int32_t> targets)
        : workers_(workers), tape_(starts_of(sources), starts_of(targets)) {}

    ~CheckedTape() {
        if (memory_) workers_.spare = std::move(memory_);
    }

    int input(Dense<2> rows, bool target) {
        require_shape(rows, {tape_.rows(target), rows.shape(1)});
        return tape_.input(kept(Maybe<2>(rows), {}), target, rows.shape(1));
    }

    int linear(int x, Dense<2> weight, Maybe<1> bias, bool relu) {
        const size_t outputs = weight.shape(0);
        const float* matrix = kept(Maybe<2>(weight), {outputs, tape_.width_of(x)});
        return tape_.linear(x, matrix, outputs, kept(bias, {outputs}), relu);
    }

    int add_norm(int x, std::optional<int> y, double p, uint32_t seed, Maybe<1> gain, Maybe<1> bias,
                 float epsilon) {
        const size_t n = tape_.width_of(x);
        return tape_.add_norm(x, y.value_or(Tape::NONE), dropout_of(p, seed), kept(gain, {n}),
                              kept(bias, {n}), epsilon);
    }

    int attention(int q, int k, int v, int heads, bool causal, Maybe<2> bias) {
        const size_t offsets = bias ? bias->shape(1) : 0;
        return tape_.attention(q, k, v, heads, causal, kept(bias, {size_t(heads), offsets}),
                               offsets);
    }

    void forward(Dense<2> out) {
        float* rows =
            kept(Maybe<2>(out), {tape_.rows_of(tape_.last()), tape_.width_of(tape_.last())});
        if (!memory_) memory_ = std::move(workers_.spare);
        if (!memory_) memory_ = std::make_unique<Buffer<float>>();
        nb::gil_scoped_release unlocked;
        tape_.forward(workers_, *memory_, rows);
    }

    void backward(Dense<2> for_out, Dense<1> gradients) {
        require_shape(for_out, {tape_.rows_of(tape_.last()), tape_.width_of(tape_.last())});
        require_shape(gradients, {tape_.gradients_size()});
        {
            nb::gil_scoped_release unlocked;
            tape_.backward(workers_, for_out.data(), gradients.data());
        }
        workers_.spare = std::move(memory_);
    }

private:
    template <class Array>
    float* kept(const std::optional<Array>& array, std::initializer_list<size_t> shape) {
        if (array) arrays_.emplace_back(*array);
        return data(array, shape);
    }

    Workers& workers_;
    Tape tape_;
    std::vector<nb::ndarray<>> arrays_;
    std::unique_ptr<Buffer<float>> memory_;
};

}  // namespace

void bind_tape(nb::module_& m) {
    nb::class_<CheckedTape>(m, "Tape")
        .def(nb::init<Workers&, Dense<1, int32_t>, Dense<1, int32_t>>(), nb::keep_alive<1, 2>())
        .def("input", &CheckedTape::input, exact("rows"), "target"_a)
        .def("linear", &CheckedTape::linear, "x"_a, exact("weight"), maybe("bias"), "relu"_a)
        .def("add_norm", &CheckedTape::add_norm, "x"_a, "y"_a.none(), "p"_a, "seed"_a,
             maybe("gain"), maybe("bias"), "epsilon"_a)
        .def("attention", &CheckedTape::attention, "q"_a, "k"_a, "v"_a, "heads"_a, "causal"_a,
             maybe("bias"))
        .def("forward", &CheckedTape::forward, exact("out"))
        .def("backward", &CheckedTape::backward, exact("for_out"), exact("gradients"));
}

}  // namespace transduce::training
