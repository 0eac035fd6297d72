// Cuts a call of a fused attention operator into calls on some of its heads.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "server/replay/invocation.h"

namespace opjudge {

class Heads {
 public:
  // Empty unless the call is attention that can be cut.
  static std::optional<Heads> Of(const Invocation& call);

  // The call can be cut into any number of parts that divides this.
  int64_t groups() const { return groups_; }

  // Of the larger of query and key, if it is cut.
  int64_t CountElements() const;

  DecodedCall Cut(int64_t part, int64_t parts) const;
  // The whole call, claiming only what no part can: the gradients of a key head that all share.
  std::optional<DecodedCall> Rest() const;
  // Such as "query heads 4 to 7".
  std::string Describe(int64_t part, int64_t parts) const;

 private:
  enum class Role : std::uint8_t;

  explicit Heads(const Invocation& call);

  Role RoleOfArgument(std::size_t index) const;
  Role RoleOfResult(std::size_t index) const;
  // Empty if every part gets all of the tensor.
  std::optional<int64_t> Axis(Role role, const at::Tensor& tensor) const;
  bool Divides(Role role, const c10::IValue& value) const;
  c10::IValue Cut(Role role, const c10::IValue& value, int64_t part, int64_t parts) const;
  at::Tensor CutPackedStatistic(const at::Tensor& statistic, int64_t part, int64_t parts) const;

  const Invocation& call_;
  // In Ascend's terms, such as "BNSD".
  std::string layout_;
  bool backward_;
  int64_t query_heads_ = 0;
  int64_t key_heads_ = 0;
  int64_t groups_ = 0;
};

}  // namespace opjudge
