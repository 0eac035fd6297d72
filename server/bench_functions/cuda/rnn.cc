// cuDNN's recurrent networks. Its reserve is opaque, so the gradient runs the network again.
#include <ATen/ops/cat.h>

#include <ranges>
#include <string>

#include "server/bench_functions/bench_function.h"
#include "server/bench_functions/cuda/cells.h"
#include "server/bench_functions/outputs.h"

namespace opjudge::bench::cuda {
namespace {

// With cuDNN's numbers.
enum class Mode : std::uint8_t { kRelu, kTanh, kLstm, kGru };

// Of one layer in one direction. Biases and the projection may be undefined.
struct Weights {
  at::Tensor input;
  at::Tensor hidden;
  at::Tensor input_bias;
  at::Tensor hidden_bias;
  at::Tensor projection;
};

// What the gradient needs of one time step.
struct SavedStep {
  int64_t time;
  at::Tensor hx;
  at::Tensor cx;
  CellStep cell;
};

// One layer in one direction.
struct Sweep {
  at::Tensor input;
  std::vector<SavedStep> steps;
};

// Hidden and cell states, or their gradients, as [sweep, batch, features]. Only an LSTM uses `c`.
struct States {
  at::Tensor h;
  at::Tensor c;
};

at::Tensor Affine(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return bias.defined() ? bias.addmm(x, weight.t()) : x.mm(weight.t());
}

// Sequences are held packed: the rows of time 0, then those of time 1, with the longest first. A
// sequence that has no row at some time keeps its state, which serves both directions.
class Network {
 public:
  Network(const Call& call, bool keeps_steps)
      : call_(call),
        keeps_steps_(keeps_steps),
        dtype_(call.DtypeOf("input")),
        layers_(call.Integer("num_layers")),
        directions_(call.Flag("bidirectional") ? 2 : 1),
        stride_(call.Integer("weight_stride0")),
        weights_(call.Tensors("weight")),
        batch_sizes_(call.Integers("batch_sizes")),
        packed_(!batch_sizes_.empty()) {
    const int64_t mode = call.Integer("mode");
    if (mode < 0 || mode > static_cast<int64_t>(Mode::kGru)) {
      throw NotCovered("mode " + std::to_string(mode));
    }
    mode_ = static_cast<Mode>(mode);
    // It acts between layers only.
    if (call.Flag("train") && call.Real("dropout") > 0 && layers_ > 1) {
      throw NotCovered("dropout, whose mask cannot be known");
    }
    if (stride_ < 2 || stride_ > 5 || layers_ < 1 || layers_ > std::ssize(weights_) ||
        std::ssize(weights_) != layers_ * directions_ * stride_) {
      throw NotCovered("weights that do not match the layers");
    }
    if (is_lstm() && !call.Has("cx")) throw NotCovered("an LSTM without cx");
    if (!packed_) {
      const at::Tensor input = TimeFirst(call.Tensor("input"));
      batch_sizes_.assign(input.size(0), input.size(1));
    }
  }

  bool is_lstm() const { return mode_ == Mode::kLstm; }
  c10::ScalarType dtype() const { return dtype_; }

  // Takes the first states and leaves the last.
  at::Tensor Forward(const States& states) {
    at::Tensor x = Pack(call_.Tensor("input"));
    for (int64_t layer = 0; layer < layers_; ++layer) {
      std::vector<at::Tensor> halves(directions_);
      for (int64_t direction = 0; direction < directions_; ++direction) {
        halves[direction] = SweepForward(layer * directions_ + direction, x, states);
      }
      x = at::cat(halves, 1);
    }
    return Unpack(x);
  }

  // After `Forward`. Takes the last states' gradients and leaves the first's, adds the weights' to
  // `dweights`, and returns the input's.
  at::Tensor Backward(const at::Tensor& doutput, const States& dstates,
                      const std::vector<at::Tensor>& dweights) const {
    at::Tensor dy = Pack(doutput);
    for (int64_t layer = layers_ - 1; layer >= 0; --layer) {
      const std::vector<at::Tensor> halves = dy.chunk(directions_, 1);
      const int64_t first = layer * directions_;
      dy = SweepBackward(first, halves.at(0), dstates, dweights);
      if (directions_ == 2) dy += SweepBackward(first + 1, halves.at(1), dstates, dweights);
      dy = Stored(dy);
    }
    return Unpack(dy);
  }

 private:
  at::Tensor Stored(const at::Tensor& value) const { return call_.Round(value, dtype_); }

  at::Tensor TimeFirst(const at::Tensor& padded) const {
    return call_.Flag("batch_first") ? padded.transpose(0, 1) : padded;
  }
  at::Tensor Pack(const at::Tensor& value) const {
    return packed_ ? value : TimeFirst(value).flatten(0, 1);
  }
  at::Tensor Unpack(const at::Tensor& rows) const {
    if (packed_) return rows;
    return TimeFirst(rows.unflatten(0, {std::ssize(batch_sizes_), batch_sizes_.at(0)}));
  }

  Weights WeightsOf(const std::vector<at::Tensor>& list, int64_t sweep) const {
    const at::Tensor* own = &list[sweep * stride_];
    const bool biased = stride_ >= 4;
    return {own[0], own[1], biased ? own[2] : at::Tensor(), biased ? own[3] : at::Tensor(),
            stride_ % 2 == 1 ? own[stride_ - 1] : at::Tensor()};
  }

  // The states of the sequences that have a row at `time`, as views.
  States Active(const States& states, int64_t sweep, int64_t time) const {
    const int64_t rows = batch_sizes_[time];
    return {states.h[sweep].narrow(0, 0, rows),
            is_lstm() ? states.c[sweep].narrow(0, 0, rows) : at::Tensor()};
  }

  CellStep Step(const at::Tensor& input_gates, const at::Tensor& hidden_gates,
                const SavedStep& step) const {
    if (mode_ == Mode::kGru) return GruStep(input_gates, hidden_gates, step.hx);
    const at::Tensor gates = input_gates + hidden_gates;
    if (is_lstm()) return LstmStep(gates, step.cx);
    return {mode_ == Mode::kRelu ? gates.relu() : gates.tanh()};
  }

  CellGradient StepGradient(const at::Tensor& dhy, const at::Tensor& dcy,
                            const SavedStep& step) const {
    const CellStep& cell = step.cell;
    if (mode_ == Mode::kGru) return GruGradient(dhy, Stored(cell.workspace));
    if (is_lstm()) return LstmGradient(dhy, dcy, step.cx, Stored(cell.cy), Stored(cell.workspace));
    const at::Tensor hy = Stored(cell.hy);
    const at::Tensor gates = mode_ == Mode::kRelu ? dhy * (hy > 0) : dhy * (1 - hy * hy);
    return {gates, gates};
  }

  at::Tensor SweepForward(int64_t index, const at::Tensor& x, const States& states) {
    const Weights w = WeightsOf(weights_, index);
    const std::vector<at::Tensor> input_gates =
        Stored(Affine(x, w.input, w.input_bias)).split_with_sizes(batch_sizes_);
    const int64_t length = std::ssize(batch_sizes_);
    Sweep sweep{x};
    std::vector<at::Tensor> outputs(length);
    for (int64_t count = 0; count < length; ++count) {
      const int64_t time = index % directions_ == 1 ? length - 1 - count : count;
      const auto [h, c] = Active(states, index, time);
      SavedStep step{time, h.clone(), is_lstm() ? c.clone() : c};
      step.cell = Step(input_gates[time], Stored(Affine(h, w.hidden, w.hidden_bias)), step);
      outputs[time] = Stored(step.cell.hy);
      if (w.projection.defined()) outputs[time] = Stored(outputs[time].mm(w.projection.t()));
      h.copy_(outputs[time]);
      if (is_lstm()) c.copy_(Stored(step.cell.cy));
      if (keeps_steps_) sweep.steps.push_back(std::move(step));
    }
    if (keeps_steps_) sweeps_.push_back(std::move(sweep));
    return at::cat(outputs);
  }

  at::Tensor SweepBackward(int64_t index, const at::Tensor& dy, const States& dstates,
                           const std::vector<at::Tensor>& dweights) const {
    const Sweep& sweep = sweeps_[index];
    const Weights w = WeightsOf(weights_, index);
    const Weights dw = WeightsOf(dweights, index);
    const std::vector<at::Tensor> doutputs = dy.split_with_sizes(batch_sizes_);
    std::vector<at::Tensor> dinput_gates(doutputs.size());
    for (const SavedStep& step : std::views::reverse(sweep.steps)) {
      const auto [dh, dc] = Active(dstates, index, step.time);
      at::Tensor dhy = dh + doutputs[step.time];
      if (w.projection.defined()) {
        dw.projection.addmm_(dhy.t(), Stored(step.cell.hy));
        dhy = Stored(dhy.mm(w.projection));
      }
      const CellGradient gradient = StepGradient(dhy, dc, step);
      dinput_gates[step.time] = Stored(gradient.input_gates);
      const at::Tensor dhidden_gates = Stored(gradient.hidden_gates);
      dw.hidden.addmm_(dhidden_gates.t(), step.hx);
      if (dw.hidden_bias.defined()) dw.hidden_bias.add_(dhidden_gates.sum(0));
      const at::Tensor dhx = dhidden_gates.mm(w.hidden);
      dh.copy_(Stored(mode_ == Mode::kGru ? dhx + gradient.carried : dhx));
      if (is_lstm()) dc.copy_(Stored(gradient.carried));
    }
    const at::Tensor dgates = at::cat(dinput_gates);
    dw.input.addmm_(dgates.t(), sweep.input);
    if (dw.input_bias.defined()) dw.input_bias.add_(dgates.sum(0));
    return dgates.mm(w.input);
  }

  const Call& call_;
  const bool keeps_steps_;
  const c10::ScalarType dtype_;
  const int64_t layers_;
  const int64_t directions_;
  // How many of the weights belong to one sweep.
  const int64_t stride_;
  const std::vector<at::Tensor> weights_;
  std::vector<int64_t> batch_sizes_;
  const bool packed_;
  Mode mode_;
  std::vector<Sweep> sweeps_;
};

States FirstStates(const Call& call) {
  return {call.Tensor("hx").clone(), call.Has("cx") ? call.Tensor("cx").clone() : at::Tensor()};
}

// The last two outputs are the reserve, and the weights in cuDNN's own layout.
Outputs Rnn(const Call& call) {
  Network network(call, /*keeps_steps=*/false);
  const States states = FirstStates(call);
  const at::Tensor output = network.Forward(states);
  const c10::ScalarType dtype = network.dtype();
  return {{output, dtype}, {states.h, dtype}, OutputIf(network.is_lstm(), states.c, dtype), {}, {}};
}

Outputs RnnBackward(const Call& call) {
  Network network(call, /*keeps_steps=*/true);
  const States states = FirstStates(call);
  const at::Tensor output = network.Forward(states);

  const auto or_zeros = [&](std::string_view name, const at::Tensor& like) {
    return call.Has(name) ? call.Tensor(name).clone(at::MemoryFormat::Contiguous)
                          : like.new_zeros(like.sizes());
  };
  const States dstates{or_zeros("grad_hy", states.h),
                       network.is_lstm() ? or_zeros("grad_cy", states.c) : at::Tensor()};
  std::vector<at::Tensor> dweights = call.Tensors("weight");
  for (at::Tensor& weight : dweights) weight = weight.new_zeros(weight.sizes());
  const at::Tensor dx = network.Backward(or_zeros("grad_output", output), dstates, dweights);

  const c10::List<bool> mask = call["output_mask"].toBoolList();
  const c10::ScalarType dtype = network.dtype();
  return {OutputIf(mask.get(0), dx, dtype), OutputIf(mask.get(1), dstates.h, dtype),
          OutputIf(mask.get(2) && network.is_lstm(), dstates.c, dtype),
          mask.get(3) ? Output{dweights, dtype} : Output{}};
}

const Registration kRegistered{{
    {"aten::_cudnn_rnn(Tensor input, Tensor[] weight, int weight_stride0, Tensor? weight_buf, "
     "Tensor hx, Tensor? cx, int mode, SymInt hidden_size, SymInt proj_size, int num_layers, "
     "bool batch_first, float dropout, bool train, bool bidirectional, SymInt[] batch_sizes, "
     "Tensor? dropout_state) -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     Rnn, Arithmetic::kFusedProducts},
    {"aten::_cudnn_rnn_backward(Tensor input, Tensor[] weight, int weight_stride0, "
     "Tensor weight_buf, Tensor hx, Tensor? cx, Tensor output, Tensor? grad_output, "
     "Tensor? grad_hy, Tensor? grad_cy, int mode, SymInt hidden_size, SymInt proj_size, "
     "int num_layers, bool batch_first, float dropout, bool train, bool bidirectional, "
     "SymInt[] batch_sizes, Tensor? dropout_state, Tensor reserve, bool[4] output_mask) "
     "-> (Tensor, Tensor, Tensor, Tensor[])",
     RnnBackward, Arithmetic::kFusedProducts},
}};

}  // namespace
}  // namespace opjudge::bench::cuda
