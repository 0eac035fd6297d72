// A server for other hosts, from its start to its end.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/tls/identity.h"
#include "server/service/server.h"
#include "server/sink/forwarding_sink.h"
#include "server/sink/retention.h"

namespace opjudge {

struct ServeOptions {
  std::string listen;
  TlsOptions tls;
  std::string database;
  std::vector<std::string> devices = {"cpu"};
  std::string metrics;
  Retention retention;
  Server::Options server;
  // These two may be empty. The server ends once `finished` says so.
  SinkWrapper wrap_sink;
  std::function<bool()> finished;
};

// Serves until SIGINT or SIGTERM, and returns the exit status. Call it before any thread has
// started.
int Serve(ServeOptions options);

}  // namespace opjudge
