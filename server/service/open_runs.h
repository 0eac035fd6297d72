// The runs that have a stream open on this server.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "proto/opjudge/v1/archive.pb.h"
#include "server/sink/sink.h"

namespace opjudge {

// Safe to call from many threads.
class OpenRuns {
  using Key = std::pair<std::string, std::string>;

 public:
  // Counts for as long as it lives.
  class Stream {
   public:
    Stream(OpenRuns& runs, std::string owner, std::string name);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream();

   private:
    OpenRuns& runs_;
    const Key key_;
  };

  bool Contains(const Run& run) const;
  void List(const Viewer& viewer, v1::GetStatusResponse& status) const;

 private:
  mutable std::mutex mutex_;
  std::map<Key, uint64_t> streams_;
};

}  // namespace opjudge
