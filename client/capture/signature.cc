#include "client/capture/signature.h"

#include <ATen/core/Tensor.h>

#include "client/capture/fork.h"

// Most of what is hashed is a word or two.
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace opjudge {
namespace {

constexpr std::size_t kMaxSignatures = std::size_t{1} << 20;

class Signature {
 public:
  explicit Signature(std::string_view op) { AddBytes(op.data(), op.size()); }

  void Add(const c10::IValue& value) {
    if (value.isTensor() && value.toTensor().defined()) {
      const at::Tensor& tensor = value.toTensor();
      AddNumber(static_cast<int64_t>(tensor.scalar_type()));
      AddNumber(static_cast<int64_t>(tensor.device().type()));
      AddBytes(tensor.sizes().data(), tensor.dim() * sizeof(int64_t));
      AddBytes(tensor.strides().data(), tensor.dim() * sizeof(int64_t));
    } else if (value.isInt() || value.isBool()) {
      AddNumber(value.toScalar().toLong());
    } else if (value.isString()) {
      AddBytes(value.toStringView().data(), value.toStringView().size());
    } else if (value.isList()) {
      AddNumber(static_cast<int64_t>(value.toListRef().size()));
      for (const c10::IValue& item : value.toListRef()) Add(item);
    } else {
      AddBytes(nullptr, 0);
    }
  }

  uint64_t hash() const { return hash_; }

 private:
  void AddBytes(const void* data, std::size_t size) {
    hash_ = XXH3_64bits_withSeed(data, size, hash_);
  }
  void AddNumber(int64_t number) { AddBytes(&number, sizeof(number)); }

  uint64_t hash_ = 0;
};

}  // namespace

uint64_t SignatureOf(std::string_view op, c10::ArrayRef<const c10::IValue> arguments) {
  Signature signature(op);
  for (const c10::IValue& argument : arguments) signature.Add(argument);
  return signature.hash();
}

uint64_t SignatureCounter::Count(uint64_t signature) {
  const auto lock = LockAgainstFork();
  if (counts_.size() > kMaxSignatures) counts_.clear();
  return counts_[signature]++;
}

uint64_t SignatureCounter::Peek(uint64_t signature) const {
  const auto lock = LockAgainstFork();
  const auto known = counts_.find(signature);
  return known != counts_.end() ? known->second : 0;
}

}  // namespace opjudge
