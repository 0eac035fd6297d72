// Where the commands that read runs find them.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/tls/identity.h"
#include "server/sink/archive.h"

namespace opjudge {

struct Source {
  std::string database;
  // If named, it takes the place of the database.
  std::string server;
  TlsOptions tls;
};

absl::StatusOr<std::unique_ptr<Archive>> OpenArchive(const Source& source);

}  // namespace opjudge
