// msprobe's config.json, for the checking side and the training side.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace opjudge::msprobe {

// Where the two sides of an online check meet.
struct Rendezvous {
  // HOST:PORT.
  std::string Address() const;

  // If not empty, the rest is not used.
  std::string nfs_path;
  std::string host;
  int port = -1;
  std::string tls_path = "./";
};

// The task `run_ut` or `acc_check`.
struct CheckingConfig {
  // Bare names of Python APIs, such as "conv2d". The black list wins.
  std::vector<std::string> white_list;
  std::vector<std::string> black_list;
  std::string error_data_path = "./";
  bool is_online = false;
  Rendezvous rendezvous;
  // Empty for all.
  std::vector<uint32_t> rank_list;
  // Lines that name the keys without an effect. The caller must show them.
  std::vector<std::string> notes;
};

// The tasks `tensor`, `statistics`, `free_benchmark` and `overflow_check`.
struct TrainingConfig {
  // Each includes both ends. Empty for all.
  using Ranges = std::vector<std::pair<uint32_t, uint32_t>>;

  std::string task;
  std::string dump_path;
  Ranges ranks;
  Ranges steps;
  std::vector<std::string> scope;
  std::vector<std::string> list;
  // "forward" or "backward". Empty for all.
  std::string phase;
  bool online = false;
  Rendezvous rendezvous;
  // Of `free_benchmark`.
  std::string pert_mode;
  bool fix = false;
  // As in CheckingConfig.
  std::vector<std::string> notes;
};

// An error is one line with the file, the cause and the cure.
absl::StatusOr<CheckingConfig> ReadCheckingConfig(const std::string& path);

// The keys of the JSON object `overrides` take the place of the file's. `path` may be empty.
absl::StatusOr<TrainingConfig> ReadTrainingConfig(const std::string& path,
                                                  std::string_view overrides);

}  // namespace opjudge::msprobe
