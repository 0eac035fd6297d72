// What `run_ut` makes of a server's verdicts as they are stored: msprobe's tables and a summary.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "absl/time/time.h"
#include "cli/findings.h"
#include "msprobe/config/config.h"
#include "msprobe/csv/rank_tables.h"
#include "msprobe/online/api_list.h"
#include "server/sink/forwarding_sink.h"

namespace opjudge::msprobe {

// All clients of one check form this run, in a database that is the check's alone.
inline constexpr char kRunName[] = "run_ut";

// Safe to call from many threads.
class Results {
 public:
  // `findings` takes the calls that the configuration selects.
  Results(const CheckingConfig& config, std::string standard, RankTables tables,
          std::unique_ptr<Findings> findings);

  // For the server, which must end before this does. It imposes the run's name and standard.
  SinkWrapper Wrapper();

  bool any_client() const;
  // Whether clients have come and all have ended, and no further one seems to be on its way.
  bool Finished() const;

  // Once the server has ended: prints the summary, and returns the exit status.
  int Conclude();

 private:
  class Tap;

  struct Process {
    std::string id;
    bool closed = false;
    // Workers finish in any order, and rows are numbered in that of the calls.
    uint64_t next_sequence = 0;
    std::map<uint64_t, v1::Verdict> early;
    // By the key that has left them out.
    std::map<std::string_view, uint64_t> left_out;
  };

  void OnOpened(Sink::ClientKey key, const Client& client);
  void OnStored(std::span<const Sink::Entry> entries);
  void OnClosed(Sink::ClientKey key, v1::Account account);

  // These need the lock.
  // Takes the early verdicts whose turn has come, and others until at most `keep` wait.
  void Advance(Process& process, size_t keep);
  void Take(Process& process, const v1::Verdict& verdict);
  // The key that leaves the call out. Empty if none does.
  std::string_view Exclusion(const v1::Origin& origin);
  void Flush();

  const std::string standard_;
  const std::set<uint32_t> ranks_;

  mutable std::mutex mutex_;
  ApiList white_list_;
  ApiList black_list_;
  std::set<uint32_t> absent_ranks_;
  std::map<Sink::ClientKey, Process> processes_;
  size_t open_processes_ = 0;
  absl::Time last_end_;
  RankTables tables_;
  absl::Status written_;
  std::unique_ptr<Findings> findings_;
};

}  // namespace opjudge::msprobe
