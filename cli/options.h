// What the flags of the commands that judge say.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/tls/identity.h"
#include "server/sink/evidence.h"

namespace opjudge {

// Where calls go, and their verdicts: for `run`, `agent` and `submit`.
struct DeliveryOptions {
  // Empty for an embedded server.
  std::string server;
  TlsOptions tls;
  // Empty for a private one.
  std::string database;
  int workers = 0;
  std::vector<std::string> plugins;
  uint64_t max_evidence_bytes = kDefaultEvidenceBytes;
  std::string run_id;
  std::string json;
};

// For `run` and `agent`.
struct JudgingOptions {
  DeliveryOptions delivery;
  std::string standard = "calibrated";
  // If not empty, calls go to this folder and to no server.
  std::string record;
  // Empty for the default place.
  std::string spill;
  uint64_t max_spill_bytes = uint64_t{10} << 30;
  absl::Duration max_stall = absl::Minutes(5);
};

}  // namespace opjudge
