// Offers readings to Prometheus at /metrics, over plain HTTP.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/service/readings.h"

namespace opjudge {

class MetricsEndpoint {
 public:
  // `read` is called on the endpoint's own threads, until it is destroyed.
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Listen(
      const std::string& address, std::function<std::vector<Reading>()> read);
  virtual ~MetricsEndpoint() = default;

  // From now on /ready answers 200, and no longer 404: for probes that have no certificate.
  virtual void AnnounceReady() = 0;

  virtual int port() const = 0;
};

}  // namespace opjudge
