#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "cli/findings.h"
#include "cli/server_link.h"
#include "client/transport/retries.h"
#include "client/transport/submission.h"

namespace opjudge {

// Names those of `folders` that are spills, and so recordings of their own.
std::optional<std::string> AdviceOnSpills(const std::vector<std::filesystem::path>& folders);

// Has the runs in a recording judged, one client after another, and says what it finds.
class Submitter {
 public:
  struct Options {
    std::filesystem::path folder;
    // If not empty, it takes the place of the recorded names.
    std::string run_id;
    // Whether to follow the folder until stopped.
    bool watch = false;
    // If given, following also ends once it says so.
    std::function<bool()> finished;
    // If not, only errors are printed, and the exit status tells only whether all was delivered.
    bool summarises = true;
  };

  // Each run gets a sibling of `findings`. That and the link must outlive the submitter.
  Submitter(Options options, const ServerLink& link, const Findings& findings,
            std::stop_token stop);

  // Returns the exit status.
  int Submit();

  // The folders of the processes that have been delivered to their end.
  const std::vector<std::filesystem::path>& delivered() const { return delivered_; }

 private:
  struct Run {
    std::unique_ptr<Findings> findings;
    int unfinished_clients = 0;
    // These two leave out the clients that stand for agents.
    int processes = 0;
    int closed_processes = 0;
    // Empty while there is news since its summary was printed.
    std::optional<int> exit_status;
  };

  struct Client {
    std::filesystem::path folder;
    v1::RecordingSource source;
    std::optional<Submission> submission;
    bool is_agent = false;
    bool run_is_open = false;
    bool done = false;
  };

  void VisitClients();
  // False if the folder cannot be submitted, or not yet.
  bool Identify(const std::filesystem::path& folder, Client& client);
  void Deliver(Client& client);
  Stream::Outcome Attempt(Client& client, Run& run);
  void Finish(Client& client, const absl::Status& status);
  void ConcludeFinishedRuns();
  // Prints the summary and what the store adds to it. Returns the exit status.
  int Conclude(const std::string& name, const Run& run) const;
  // For what would repeat with every look at the folder.
  void SayIfNew(std::string_view line);

  const Options options_;
  const ServerLink& link_;
  const Findings& findings_;
  const std::stop_token stop_;
  Retries retries_;
  std::map<std::string, Run> runs_;
  std::map<std::filesystem::path, Client> clients_;
  std::vector<std::filesystem::path> delivered_;
  // Why the clients that are left will not be tried.
  absl::Status given_up_;
  bool read_folder_ = false;
  bool any_unreadable_ = false;
  bool reached_server_ = false;
  bool server_away_ = false;
  std::set<std::string, std::less<>> said_;
};

}  // namespace opjudge
