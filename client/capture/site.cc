#include "client/capture/site.h"

#include <set>
#include <utility>

#include "client/capture/fork.h"

namespace opjudge {

const Site* Intern(Site site) {
  const auto lock = LockAgainstFork();
  static auto* const kSites = new std::set<Site>;
  return &*kSites->insert(std::move(site)).first;
}

}  // namespace opjudge
