#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/options.h"
#include "client/transport/connection.h"
#include "server/sink/forwarding_sink.h"

namespace opjudge {

class Server;

// A connection, and the embedded server behind it if no other was named.
class ServerLink {
 public:
  // `wrap_sink` is for the embedded server.
  static absl::StatusOr<std::unique_ptr<ServerLink>> Open(const DeliveryOptions& options,
                                                          const SinkWrapper& wrap_sink = {});
  ~ServerLink();

  const Connection& connection() const { return *connection_; }

  // Returns the run's name, which the server makes up if `name` is empty.
  absl::StatusOr<std::string> OpenRun(const std::string& name, const std::string& standard,
                                      const std::string& command) const;
  // Of the whole run, whoever has delivered its calls.
  absl::StatusOr<RunTotals> StoredTotals(const std::string& name) const;

 private:
  ServerLink();

  absl::Status Embed(const DeliveryOptions& options, const SinkWrapper& wrap_sink);

  // Each uses those before it.
  std::unique_ptr<Sink> sink_;
  std::unique_ptr<Server> server_;
  std::shared_ptr<const Connection> connection_;
};

}  // namespace opjudge
