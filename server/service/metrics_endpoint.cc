#include "server/service/metrics_endpoint.h"

#include <exception>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/address.h"
#include "prometheus/collectable.h"
#include "prometheus/exposer.h"
#include "prometheus/metric_family.h"

namespace opjudge {
namespace {

using Read = std::function<std::vector<Reading>()>;

class Collector final : public prometheus::Collectable {
 public:
  explicit Collector(Read read) : read_(std::move(read)) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    using enum prometheus::MetricType;
    std::vector<prometheus::MetricFamily> families;
    for (const Reading& reading : read_()) {
      const std::string name = absl::StrCat("opjudge_", reading.name);
      if (families.empty() || families.back().name != name) {
        families.push_back(
            {name, std::string(reading.help), name.ends_with("_total") ? Counter : Gauge});
      }
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      metric.counter.value = metric.gauge.value = static_cast<double>(reading.value);
      if (!reading.status.empty()) metric.label = {{"status", std::string(reading.status)}};
    }
    return families;
  }

 private:
  const Read read_;
};

class Endpoint final : public MetricsEndpoint {
 public:
  Endpoint(const std::string& address, Read read)
      : collector_(std::make_shared<Collector>(std::move(read))),
        // A connection that says nothing holds a thread until the time-out.
        exposer_({"listening_ports", address, "num_threads", "32", "request_timeout_ms", "3000"}) {
    exposer_.RegisterCollectable(collector_);
  }

  void AnnounceReady() override { exposer_.RegisterCollectable(nothing_, "/ready"); }

  int port() const override { return exposer_.GetListeningPorts().at(0); }

 private:
  const std::shared_ptr<Collector> collector_;
  // A probe must not wait for the database, as the readings may.
  const std::shared_ptr<Collector> nothing_ =
      std::make_shared<Collector>([] { return std::vector<Reading>(); });
  prometheus::Exposer exposer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Listen(const std::string& address,
                                                                         Read read) {
  ABSL_RETURN_IF_ERROR(ParseAddress(address).status());
  try {
    return std::make_unique<Endpoint>(address, std::move(read));
  } catch (const std::exception&) {
    return absl::UnavailableError(absl::StrCat(
        "cannot offer metrics on ", address,
        ": the port is in use or privileged, or the host is not this machine; choose another"));
  }
}

}  // namespace opjudge
