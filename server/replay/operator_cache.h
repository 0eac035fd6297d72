// Finds operators, and keeps what is worth looking up only once.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "server/replay/invocation.h"

namespace opjudge {

namespace bench {
class Registry;
}

class OperatorCache {
 public:
  // The registry must outlive this object.
  explicit OperatorCache(const bench::Registry& bench) : bench_(bench) {}

  // A bench function, or else libtorch's own operator. Null if there is neither.
  Operator* Find(std::string_view name);

  // An operator that never runs, made from a client's schema. Throws if that is malformed.
  std::shared_ptr<const Operator> StandIn(std::string_view schema);

 private:
  const bench::Registry& bench_;
  std::map<std::string, std::unique_ptr<Operator>, std::less<>> known_;
  std::map<std::string, std::shared_ptr<const Operator>, std::less<>> stand_ins_;
  std::size_t schema_bytes_ = 0;
};

// Empty if the call names none.
std::string_view OperatorNameOf(const opjudge_v1_Call& call);

}  // namespace opjudge
