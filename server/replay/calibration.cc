#include "server/replay/calibration.h"

#include <ATen/ScalarOps.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "server/replay/claims.h"
#include "server/replay/replay.h"
#include "server/replay/tensor_logic.h"

namespace opjudge {
namespace {

using c10::IValue;

constexpr int kFloatFractionBits = 23;

// About how many terms add up to one element.
double CountTerms(const Invocation& call) {
  // Longer sums are split up by every kernel that is fast.
  constexpr int64_t kLongestChain = 1 << 16;
  if (call.rule.has(kConvolution)) {
    int64_t terms = 1;
    for (const auto& [name, dim] : {std::pair("weight", 0), std::pair("grad_output", 1)}) {
      ForEachTensor(call.Argument(name), [&](const at::Tensor& tensor) {
        if (tensor.dim() < 2 || tensor.numel() == 0) return;
        terms = std::max(terms, tensor.numel() / tensor.size(dim));
      });
    }
    return static_cast<double>(std::min(terms, kLongestChain));
  }
  int64_t smallest_output = INT64_MAX;
  for (const Claim& claim : call.claims) {
    if (!claim.specified || claim.tensor.numel() == 0) continue;
    smallest_output = std::min(smallest_output, claim.tensor.numel());
  }
  int64_t terms = 1;
  for (const at::Tensor* input : call.inputs) {
    terms = std::max(terms, input->numel() / smallest_output);
    for (const int64_t size : input->sizes()) terms = std::max(terms, size);
  }
  return static_cast<double>(std::min(terms, kLongestChain));
}

// Without oneDNN, the CPU's backward convolutions round after each tap and after each sample. An
// accelerator's get no such leave.
double CountRoundings(const Invocation& call) {
  if (call.inputs.size() < 2) return 1;
  const opjudge_v1_Tensor* layout = call.decoded.LayoutOf(*call.inputs.front());
  if (layout == nullptr || opjudge_v1_Tensor_device(layout).size > 0) return 1;
  int64_t roundings = call.inputs.front()->dim() > 0 ? call.inputs.front()->size(0) : 1;
  ForEachTensor(call.Argument("weight"), [&](const at::Tensor& weight) {
    if (weight.dim() < 3 || weight.numel() == 0) return;
    roundings = std::max(roundings, weight.numel() / weight.size(0) / weight.size(1));
  });
  return static_cast<double>(roundings);
}

// The argument whose term a kernel may round to the output's dtype before it adds it, if any.
const IValue* RoundedTerm(const Invocation& call) {
  if (call.rule.has(kLateBias)) {
    return &call.Argument(call.Argument("weight").isNone() ? "self" : "bias");
  }
  const IValue& alpha = call.Argument("alpha");
  if (call.rule.kind != Kind::kArithmetic || !alpha.isScalar() || alpha.toScalar().equal(1)) {
    return nullptr;
  }
  return &call.Argument(call.op.base_name == "rsub" ? "self" : "other");
}

const DtypeInfo* NarrowestFloat(const Invocation& call) {
  const DtypeInfo* narrowest = FindDtype(opjudge_v1_DTYPE_FLOAT64);
  const auto consider = [&](const at::Tensor& tensor) {
    const DtypeInfo& dtype = InfoOf(tensor.scalar_type());
    if (dtype.is_inexact() && dtype.fraction_bits < narrowest->fraction_bits) narrowest = &dtype;
  };
  for (const at::Tensor* input : call.inputs) consider(*input);
  for (const Claim& claim : call.claims) consider(claim.tensor);
  return narrowest;
}

// Between 1/4 and 1 in size, of either sign. It depends on the value's sign and fraction alone, so
// ties stay tied and no verdict changes with layout, repetition or a power of two.
double Nudge(double value, uint64_t seed) {
  constexpr uint64_t kExponentBits = uint64_t{0x7FF} << 52;
  uint64_t hash = (std::bit_cast<uint64_t>(value) & ~kExponentBits) + seed * 0x9E3779B97F4A7C15;
  hash = (hash ^ (hash >> 30)) * 0xBF58476D1CE4E5B9;
  hash = (hash ^ (hash >> 27)) * 0x94D049BB133111EB;
  const double uniform = static_cast<int32_t>(hash >> 32) * 0x1p-31;
  return std::copysign(0.25, uniform) + 0.75 * uniform;
}

double JitterNumber(double value, double noise, uint64_t seed) {
  // Kernels hold a scalar in float32, which changes neither 2 nor 0.5.
  return static_cast<float>(value) == value ? value : value * (1 + noise * Nudge(value, seed));
}

at::Tensor JitterTensor(const at::Tensor& tensor, double noise, uint64_t seed, bool flush) {
  const DtypeInfo& dtype = InfoOf(tensor.scalar_type());
  const double flush_limit = flush ? FlushLimit(dtype) : 0;
  at::Tensor copy = tensor.to(at::kCPU, Raise(tensor.scalar_type(), at::kDouble),
                              /*non_blocking=*/false, /*copy=*/true);
  for (double& value :
       std::span(static_cast<double*>(copy.mutable_data_ptr()), copy.nbytes() / sizeof(double))) {
    if (std::abs(value) < flush_limit) value = 0;
    // A mask is exact, and would swamp what it is added to if it moved.
    if (std::abs(value) < dtype.max / 2) value *= 1 + noise * Nudge(value, seed);
  }
  return copy.to(tensor.device());
}

}  // namespace

c10::ScalarType ReferenceType(const Invocation& call) {
  const auto first = std::ranges::find_if(
      call.claims, [](const Claim& claim) { return IsInexact(claim.tensor.scalar_type()); });
  if (first == call.claims.end()) return at::kDouble;
  if (InfoOf(first->tensor.scalar_type()).fraction_bits >= kFloatFractionBits) return at::kDouble;
  const bool has_double = std::ranges::any_of(call.inputs, [](const at::Tensor* input) {
    return InfoOf(input->scalar_type()).fraction_bits > kFloatFractionBits;
  });
  return has_double ? at::kDouble : at::kFloat;
}

Calibration::Calibration(const Invocation& call) : call_(call), narrowest_(NarrowestFloat(call)) {
  // In double the reference errs as much as the device.
  const double roundoff = narrowest_->fraction_bits > kFloatFractionBits ? 0x1p-52 : 0x1p-24;
  const double terms = call.kind == Kind::kAccumulating ? CountTerms(call) : 1;
  // Rounding errors add up like a random walk, and a root halves them.
  working_noise_ = (2 + std::sqrt(terms) / (call.rule.has(kNormalizes) ? 4 : 2)) * roundoff;
  if (call.rule.has(kConvolution)) {
    working_noise_ = std::max(working_noise_, kConvolutionNoise * roundoff);
  }
  noise_ = std::max(working_noise_, DeclaredNoise());
  // A transposed convolution is the backward kernel under another name.
  const bool transposed = call.rule.has(kConvolution) && (call.FlagIs("transposed", true) ||
                                                          call.op.base_name.contains("transpose"));
  if (call.rule.has(kRoundsAlongTheWay) || transposed) {
    const double roundings = call.rule.has(kConvolution) ? CountRoundings(call) : 1;
    noise_ = std::max(noise_, std::max(1.0, std::sqrt(roundings) / 4) * UnitRoundoff(*narrowest_));
  }
}

double Calibration::DeclaredNoise() const {
  const opjudge_v1_Numerics* numerics = &call_.numerics;
  const bool product = call_.rule.has(kProduct);
  if (!product && !call_.rule.has(kConvolution)) return 0;
  if (narrowest_->fraction_bits == kFloatFractionBits) {
    // cuDNN's recurrent kernels follow its own switch, as its convolutions do.
    const bool in_cudnn = call_.op.base_name.contains("cudnn_");
    const bool like_matmul = product && !call_.op.base_name.starts_with("_cudnn_rnn");
    const uint32_t bits = in_cudnn && call_.FlagIs("allow_tf32", true) ? kTf32FractionBits
                          : like_matmul ? opjudge_v1_Numerics_matmul_fraction_bits(numerics)
                                        : opjudge_v1_Numerics_convolution_fraction_bits(numerics);
    // More than the unit roundoff, because tensor cores may truncate their inputs.
    return bits == 0 || bits > kFloatFractionBits ? 0 : std::ldexp(0.75, -static_cast<int>(bits));
  }
  const bool reduced = (narrowest_->dtype == opjudge_v1_DTYPE_FLOAT16 &&
                        opjudge_v1_Numerics_reduced_float16_reduction(numerics)) ||
                       (narrowest_->dtype == opjudge_v1_DTYPE_BFLOAT16 &&
                        opjudge_v1_Numerics_reduced_bfloat16_reduction(numerics));
  return product && reduced ? UnitRoundoff(*narrowest_) : 0;
}

Tolerance Calibration::ToleranceFor(const Claim& claim) const {
  const bool narrow = InfoOf(claim.tensor.scalar_type()).fraction_bits < kFloatFractionBits;
  // In the working precision itself, healthy math functions, reciprocals and tensor cores lean.
  const bool unbiased = narrow || call_.rule.kind == Kind::kArithmetic;
  const double steps = call_.kind == Kind::kMath                                     ? 3
                       : call_.kind == Kind::kPointwise || call_.rule.has(kLateBias) ? 1.5
                                                                                     : 1;
  return {
      .steps = rough_reference_ ? 2 * steps : steps,
      .noise = rough_reference_ ? 4 * noise_ : noise_,
      .accumulates = call_.kind == Kind::kAccumulating,
      .allow_bias = !unbiased || narrow_atomics_ || rough_reference_,
      .flush_to_zero = opjudge_v1_Numerics_flush_to_zero(&call_.numerics),
  };
}

void Calibration::AllowForAtomics() {
  if (!call_.rule.has(kAtomics) || narrowest_->fraction_bits >= kFloatFractionBits) return;
  // On ones, each element of the output counts its own terms.
  const Outcome counts = ReplayAltered(call_, [](size_t, const IValue& original) {
    IValue value = original;
    ForEachTensor(original, [&](const at::Tensor& tensor) {
      if (tensor.is_floating_point()) value = tensor.new_ones(tensor.sizes());
    });
    return value;
  });
  double terms = 2;
  for (const Claim& claim : call_.claims) {
    const at::Tensor count = Counterpart(counts, claim);
    if (!count.defined() || count.numel() == 0) continue;
    terms = std::max(terms, count.abs().nan_to_num(0, 0, 0).max().item<double>());
  }
  noise_ = std::max(noise_, std::sqrt(terms) / 2 * UnitRoundoff(*narrowest_));
  narrow_atomics_ = true;
}

Outcome Calibration::ReplayJittered(int run) const {
  const IValue* rounded_term = RoundedTerm(call_);
  const bool flush = run == 0 && opjudge_v1_Numerics_flush_to_zero(&call_.numerics);
  return ReplayAltered(call_, [&](size_t index, const IValue& original) -> IValue {
    const uint64_t seed = static_cast<uint64_t>(run + 1) << 16 | index;
    if (original.isDouble()) return JitterNumber(original.toDouble(), working_noise_, seed);
    if (!original.isTensor() || !original.toTensor().defined()) return original;
    const at::Tensor& tensor = original.toTensor();
    if (!IsInexact(tensor.scalar_type())) return original;
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
      if (tensor.is_complex()) return original;
      return at::native::wrapped_scalar_tensor(
          JitterNumber(tensor.item<double>(), working_noise_, seed));
    }
    const double own =
        &call_.arguments()[index] == rounded_term ? UnitRoundoff(InfoOf(tensor.scalar_type())) : 0;
    return JitterTensor(tensor, std::max(noise_, own), seed, flush);
  });
}

at::Tensor Calibration::InitialSpread(const at::Tensor& reference) const {
  at::Tensor spread = reference.new_zeros(reference.sizes());
  const auto at_least = [&](const at::Tensor& size) {
    const at::Tensor floor = size.abs().to(at::kDouble).nan_to_num(0, 0, 0).mul(noise_);
    AsReal(spread).clamp_min_(spread.is_complex() ? floor.unsqueeze(-1) : floor);
  };
  // The error of each part goes with the size of the whole.
  if (reference.is_complex()) at_least(reference);
  if (call_.rule.has(kCancelsInside) && !call_.inputs.empty() &&
      call_.inputs.front()->sizes() == reference.sizes()) {
    at_least(*call_.inputs.front());
  }
  return spread;
}

void Calibration::WidenSpread(const at::Tensor& reference, const at::Tensor& jittered,
                              const at::Tensor& spread) {
  AsReal(spread).clamp_min_(AsReal(jittered.sub(reference)).abs_().nan_to_num_(0, 0, 0));
}

}  // namespace opjudge
