#include "server/service/open_runs.h"

#include "server/service/telemetry.h"

namespace opjudge {

OpenRuns::Stream::Stream(OpenRuns& runs, std::string owner, std::string name)
    : runs_(runs), key_(std::move(owner), std::move(name)) {
  std::lock_guard lock(runs_.mutex_);
  ++runs_.streams_[key_];
  ++Counted().streams;
}

OpenRuns::Stream::~Stream() {
  std::lock_guard lock(runs_.mutex_);
  if (--runs_.streams_[key_] == 0) runs_.streams_.erase(key_);
  --Counted().streams;
}

bool OpenRuns::Contains(const Run& run) const {
  std::lock_guard lock(mutex_);
  return streams_.contains({run.owner, run.name});
}

void OpenRuns::List(const Viewer& viewer, v1::GetStatusResponse& status) const {
  std::lock_guard lock(mutex_);
  for (const auto& [key, streams] : streams_) {
    if (!viewer.Sees(key.first)) continue;
    v1::OpenedRun& run = *status.add_open_runs();
    run.set_owner(key.first);
    run.set_name(key.second);
    run.set_streams(streams);
  }
}

}  // namespace opjudge
