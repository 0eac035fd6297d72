#pragma once

#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "client/transport/connection.h"
#include "client/transport/observer.h"
#include "common/channel.h"

namespace opjudge {

struct SessionOptions {
  // The name of an open run.
  std::string run;
  // How long the server may be away at a stretch. After that the training goes on unchecked.
  absl::Duration patience = absl::Seconds(60);
};

// Serves one captured process, over as many streams as it takes. Returns when the channel has ended
// and each call has its verdict or never will. `abort` gives up on the verdicts.
void ServeSession(const SessionOptions& options, const Connection& connection, Channel& channel,
                  Observer& observer, const std::stop_token& abort);

}  // namespace opjudge
