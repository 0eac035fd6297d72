#include "server/replay/factors.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eig.h>
#include <ATen/ops/linalg_householder_product.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/linalg_svdvals.h>
#include <ATen/ops/lu_unpack.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <string_view>
#include <utility>
#include <vector>

#include "server/replay/replay.h"
#include "server/standards/values.h"

namespace opjudge {
namespace {

using at::Tensor;

// LAPACK's own tests accept a residual of this many times size, roundoff and norm.
constexpr double kResidualMargin = 50;
// Another kernel's eigenvectors may be this many times as far off as the server's own.
constexpr double kBalancingMargin = 10;

Tensor Widen(const Tensor& tensor) { return Raise(tensor, at::kDouble); }

// The largest column sum.
double Norm(const Tensor& matrix) { return matrix.abs().sum(-2).max().item<double>(); }

double RelativeAllowance(const Tensor& input) {
  return kResidualMargin * static_cast<double>(std::max(input.size(-1), input.size(-2))) *
         UnitRoundoff(InfoOf(input.scalar_type()));
}

// The full matrix that a kernel sees when it reads one triangle.
Tensor Mirror(const Tensor& matrix, bool upper, bool hermitian) {
  const Tensor strict = upper ? matrix.triu(1) : matrix.tril(-1);
  Tensor diagonal = matrix.diagonal(0, -2, -1).diag_embed();
  if (hermitian) diagonal = diagonal.add(diagonal.conj()).div(2);
  return strict.add(hermitian ? strict.mH() : strict.mT()).add(diagonal);
}

// Checks one matrix of the batch, in double, and keeps the first flaw.
class Audit {
 public:
  Audit(const Invocation& call, const Tensor& input)
      : call_(call), input_(input), a_(Widen(input)), allowance_(RelativeAllowance(input)) {}

  // An output that was not asked for is undefined.
  std::string FindFlaw(const std::vector<Tensor>& parts) {
    const std::string_view name = call_.op.base_name;
    if (name == "_linalg_svd") {
      Svd(parts[0], parts[1], parts[2]);
    } else if (name == "_linalg_eigh") {
      Eigh(parts[0], parts[1]);
    } else if (name == "linalg_qr") {
      Qr(parts[0], parts[1]);
    } else if (name == "geqrf") {
      Qr(at::linalg_householder_product(parts[0].narrow(1, 0, Rank()), parts[1]),
         parts[0].narrow(0, 0, Rank()).triu());
    } else if (name == "linalg_lu") {
      Lu(parts[0], parts[1], parts[2]);
    } else if (name == "linalg_lu_factor_ex") {
      PackedLu(parts[0], parts[1], parts[2]);
    } else if (name == "linalg_ldl_factor_ex") {
      Ldl(parts[0], parts[1], parts[2]);
    } else {
      Eigenvalues(parts[0]);
      if (parts.size() > 1) Eigenvectors(parts[0], parts[1]);
    }
    return std::move(flaw_);
  }

 private:
  int64_t Rank() const { return std::min(a_.size(0), a_.size(1)); }

  bool Expect(bool holds, std::string_view flaw) {
    if (!holds && flaw_.empty()) flaw_ = flaw;
    return holds;
  }

  void ExpectNear(std::string_view what, const Tensor& actual, const Tensor& right, double scale) {
    const Tensor error = actual.sub(right).abs();
    // An infinite factor makes the scale infinite too.
    if (const double off = Norm(error); std::isfinite(off) && off <= allowance_ * scale) return;
    const auto worst = error.argmax().item<int64_t>();
    Expect(false, std::format("{}: element [{}, {}] is {} but should be {}, and a column may be "
                              "off by {:.2g} in all",
                              what, worst / error.size(1), worst % error.size(1),
                              Quote(actual.flatten()[worst]), Quote(right.flatten()[worst]),
                              allowance_ * scale));
  }

  void ExpectProduct(const Tensor& product, const Tensor& right, double scale) {
    ExpectNear("the product of the factors is not the input", product, right, scale);
  }

  void ExpectOrthonormal(const Tensor& columns) {
    ExpectNear("the vectors are not orthonormal, by their inner products", columns.mH().mm(columns),
               at::eye(columns.size(1), columns.options()), 1);
  }

  void Svd(const Tensor& u, const Tensor& s, const Tensor& vh) {
    if (!u.defined() || !vh.defined()) return;
    ExpectOrthonormal(u);
    ExpectOrthonormal(vh.mH());
    ExpectProduct(u.narrow(1, 0, Rank()).mul(s).mm(vh.narrow(0, 0, Rank())), a_, Norm(a_));
  }

  void Eigh(const Tensor& values, const Tensor& vectors) {
    if (!vectors.defined()) return;
    const std::string_view triangle = call_.Argument("UPLO").toStringView();
    const Tensor a = Mirror(a_, triangle == "U" || triangle == "u", /*hermitian=*/true);
    ExpectOrthonormal(vectors);
    ExpectProduct(vectors.mul(values).mm(vectors.mH()), a, Norm(a));
  }

  void Qr(const Tensor& q, const Tensor& r) {
    Expect(r.equal(r.triu()), "R is not upper triangular");
    if (!q.defined()) {
      return ExpectNear("R's inner products are not the input's", r.mH().mm(r), a_.mH().mm(a_),
                        Norm(a_) * Norm(a_.mH()));
    }
    ExpectOrthonormal(q);
    ExpectProduct(q.mm(r), a_, Norm(a_));
  }

  void Lu(const Tensor& p, const Tensor& l, const Tensor& u) {
    Expect(l.equal(l.tril()) && All(l.diagonal().eq(1)), "L is not unit lower triangular");
    Expect(u.equal(u.triu()), "U is not upper triangular");
    Tensor product = l.mm(u);
    if (p.defined()) {
      Expect(
          All(p.eq(0).logical_or(p.eq(1))) && p.mT().mm(p).equal(at::eye(p.size(0), p.options())),
          "P is not a permutation");
      product = p.mm(product);
    }
    // Complex pivots are chosen by the sum of their parts' sizes.
    const double largest = (l.is_complex() ? std::sqrt(2.0) : 1) + allowance_;
    Expect(call_.FlagIs("pivot", false) || All(l.abs().le(largest)),
           "a pivot is not the largest of its column");
    ExpectProduct(product, a_, Norm(l.abs().mm(u.abs())));
  }

  void ExpectInfo(const Tensor& info, const Tensor& is_zero_pivot) {
    const Tensor zeros = is_zero_pivot.nonzero();
    const int64_t first = zeros.numel() == 0 ? 0 : zeros[0].item<int64_t>() + 1;
    Expect(info.item<int64_t>() == first, "`info` does not name the first zero pivot");
  }

  void PackedLu(const Tensor& lu, const Tensor& pivots, const Tensor& info) {
    if (!Expect(All(pivots.ge(1).logical_and(pivots.le(lu.size(0)))), "a pivot is out of range")) {
      return;
    }
    const auto [p, l, u] = at::lu_unpack(lu, pivots);
    Lu(p, l, u);
    ExpectInfo(info, lu.diagonal().eq(0));
  }

  // Undoes LAPACK's `sytrf`, from the last block to the first. Two negative pivots mark a 2x2 one.
  void Ldl(const Tensor& ld, const Tensor& pivots, const Tensor& info) {
    const bool hermitian = call_.FlagIs("hermitian", true);
    const int64_t size = ld.size(0);
    const Tensor product = ld.new_zeros(ld.sizes());
    const auto pivot_at = [&](int64_t row) { return pivots[row].item<int64_t>(); };
    for (int64_t end = size; end > 0;) {
      const int64_t pivot = pivot_at(end - 1);
      const int64_t begin = end - (pivot < 0 ? 2 : 1);
      const int64_t other = std::abs(pivot) - 1;
      if (!Expect(begin >= 0 && pivot_at(begin) == pivot && other >= end - 1 && other < size,
                  "a pivot is out of range")) {
        return;
      }
      const auto block = [&](const Tensor& m) {
        return m.slice(0, begin, end).slice(1, begin, end);
      };
      const Tensor d = Mirror(block(ld), /*upper=*/false, hermitian);
      const Tensor l = ld.slice(1, begin, end).tril(-begin).clone();
      l.slice(0, begin, end).copy_(at::eye(end - begin));
      product.add_(l.mm(d).mm(hermitian ? l.mH() : l.mT()));
      for (const int64_t dim : {0, 1}) {
        const Tensor held = product.select(dim, other).clone();
        product.select(dim, other).copy_(product.select(dim, end - 1));
        product.select(dim, end - 1).copy_(held);
      }
      end = begin;
    }
    const Tensor a = Mirror(a_, /*upper=*/false, hermitian);
    ExpectProduct(product, a, Norm(a));
    ExpectInfo(info, ld.diagonal().eq(0).logical_and(pivots.gt(0)));
  }

  // They come in any order, and each may be off in proportion to its condition number.
  void Eigenvalues(const Tensor& claimed) {
    const auto [right, vectors] = at::linalg_eig(a_);
    const Tensor inverse = std::get<0>(at::linalg_inv_ex(vectors));
    // Elsner's bound, which holds for a defective matrix too.
    const double most = 2 * std::pow(allowance_, 1 / static_cast<double>(Rank()));
    const Tensor relative = inverse.abs().square().sum(1).sqrt().mul(allowance_);
    const auto [limits, order] = relative.nan_to_num(most).clamp_max(most).mul(Norm(a_)).sort();
    const Tensor taken = limits.new_zeros(limits.sizes());
    for (int64_t i = 0; i < Rank(); ++i) {
      const Tensor value = right[order[i].item<int64_t>()];
      const auto [distance, nearest] = claimed.sub(value).abs().add(taken).min(0);
      if (!(distance.item<double>() <= limits[i].item<double>())) {
        Expect(false, std::format("no eigenvalue is within {:.2g} of {}", limits[i].item<double>(),
                                  Quote(value)));
        return;
      }
      taken[nearest.item<int64_t>()].fill_(HUGE_VAL);
    }
  }

  void Eigenvectors(const Tensor& values, const Tensor& vectors) {
    const Tensor lengths = vectors.abs().square().sum(0, /*keepdim=*/true);
    ExpectNear("the eigenvectors' squared lengths", lengths, lengths.new_ones(lengths.sizes()), 1);
    // LAPACK balances the matrix first, which on a badly scaled one breaks the usual bound.
    const auto [own_values, own_vectors] = at::linalg_eig(input_);
    const Tensor a = a_.to(vectors.scalar_type());
    const double own_error = Norm(a.mm(Widen(own_vectors)).sub(Widen(own_vectors).mul(own_values)));
    ExpectNear("the input times the eigenvectors", a.mm(vectors), vectors.mul(values),
               std::max(Norm(a_) * Norm(vectors), kBalancingMargin * own_error / allowance_));
  }

  const Invocation& call_;
  const Tensor input_;
  const Tensor a_;
  const double allowance_;
  std::string flaw_;
};

// Item `index` of a batch with `batch_dims` dimensions. Undefined if the tensor is empty.
Tensor Item(const Tensor& tensor, int64_t batch_dims, int64_t index) {
  if (tensor.numel() == 0) return {};
  return tensor.unsqueeze(0).flatten(0, batch_dims)[index];
}

}  // namespace

bool IsFreeFactor(const Invocation& call, const Claim& claim) {
  if (call.rule.ambiguity != Ambiguity::kFactors || !claim.is_result) return false;
  // Singular values, and the eigenvalues of a Hermitian matrix, come sorted.
  if (call.op.base_name == "_linalg_svd") return claim.index != 1;
  return call.op.base_name != "_linalg_eigh" || claim.index != 0;
}

Opinion ReviewFactors(const Invocation& call) {
  const Tensor& input = call.arguments()[0].toTensor();
  if (input.numel() == 0) return {Ruling::kRight};
  if (!All(input.isfinite())) return {Ruling::kUndecided};
  std::vector<Tensor> results;
  for (size_t index = 0; index < call.op.schema->returns().size(); ++index) {
    const Tensor result = call.ClaimedResult(index);
    if (!result.defined()) return {Ruling::kUndecided};
    results.push_back(Widen(result).contiguous());
  }
  const int64_t batch_dims = input.dim() - 2;
  const Tensor inputs = input.contiguous();
  const int64_t count = input.numel() / (input.size(-1) * input.size(-2));
  for (int64_t index = 0; index < count; ++index) {
    std::vector<Tensor> parts;
    parts.reserve(results.size());
    for (const Tensor& result : results) parts.push_back(Item(result, batch_dims, index));
    std::string flaw = Audit(call, Item(inputs, batch_dims, index)).FindFlaw(parts);
    if (flaw.empty()) continue;
    return {Ruling::kWrong, count > 1 ? std::format("in matrix {}, {}", index, flaw) : flaw};
  }
  return {Ruling::kRight};
}

Opinion ReviewLeastSquares(const Invocation& call, const Claim& claim) {
  const Tensor& input = call.arguments()[0].toTensor();
  if (input.numel() == 0 || !All(input.isfinite())) return {Ruling::kUndecided};
  const Tensor a = Widen(input);
  const Tensor singular = at::linalg_svdvals(a);
  const Tensor largest = singular.select(-1, 0);
  const c10::IValue& rcond = call.Argument("rcond");
  const double allowance =
      RelativeAllowance(input) + (rcond.isDouble() ? std::max(rcond.toDouble(), 0.0) : 0);
  if (All(singular.select(-1, -1).gt(largest.mul(allowance)))) return {};
  // Where the rank is cut off is up to the kernel, and so is all that follows from that.
  if (!claim.is_result || claim.index != 0) return {Ruling::kUndecided};

  Tensor b = Widen(call.arguments()[1].toTensor());
  Tensor x = Widen(claim.tensor);
  if (x.dim() < a.dim()) {
    b = b.unsqueeze(-1);
    x = x.unsqueeze(-1);
  }
  const auto length = [](const Tensor& columns) { return columns.abs().square().sum(-2).sqrt(); };
  const Tensor norm = largest.unsqueeze(-1);
  const Tensor slope = length(a.mH().matmul(a.matmul(x).sub(b)));
  const Tensor limit = norm.mul(length(x)).add(length(b)).mul(norm).mul(allowance);
  if (All(slope.le(limit).logical_and(slope.isfinite()))) return {Ruling::kRight};
  return {Ruling::kWrong, "the solution does not minimize the residual"};
}

}  // namespace opjudge
