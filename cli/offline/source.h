// Where the commands that read runs find them.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/transport/connection.h"
#include "common/tls/identity.h"
#include "server/sink/archive.h"

namespace opjudge {

inline constexpr char kDefaultDatabase[] = "opjudge.db";

struct Source {
  std::string database;
  // If named, it takes the place of the database.
  std::string server;
  TlsOptions tls;
};

absl::StatusOr<std::unique_ptr<Archive>> OpenArchive(const Source& source);
// As `Archive::source_flags`.
std::string FlagsOf(const Source& source);
std::unique_ptr<Archive> ArchiveOfServer(std::shared_ptr<const Connection> connection);

}  // namespace opjudge
