#include "common/random_id.h"

#include <format>
#include <random>

namespace opjudge {

std::string RandomId() {
  std::random_device random("/dev/urandom");
  return std::format("{:08x}{:08x}", random(), random());
}

}  // namespace opjudge
