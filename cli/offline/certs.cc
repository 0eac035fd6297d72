#include "cli/offline/certs.h"

#include <sys/utsname.h>

#include <algorithm>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "common/tls/authority.h"
#include "server/report/text.h"

namespace opjudge {
namespace {

std::vector<std::string> ServerNames(std::vector<std::string> given) {
  if (utsname machine{}; given.empty() && uname(&machine) == 0) {
    given.emplace_back(machine.nodename);
  }
  given.insert(given.end(), {"localhost", "127.0.0.1", "::1"});
  std::vector<std::string> names;
  for (const std::string& name : given) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
}

struct CertsOptions {
  std::string folder;
  std::vector<std::string> hosts;  // if empty, this machine's name
};

absl::Status InitCerts(const CertsOptions& options, std::ostream& out) {
  const std::vector<std::string> names = ServerNames(options.hosts);
  ABSL_RETURN_IF_ERROR(InitTlsFolder(options.folder, names));
  out << "Wrote certificates to " << Printable(options.folder) << ", valid until "
      << absl::FormatTime("%Y-%m-%d", absl::Now() + kCertificateLifetime, absl::UTCTimeZone())
      << ".\n"
      << "Clients may reach the server as " << absl::StrJoin(names, ", ") << ".\n\n"
      << "  to the server host   ca.crt server.crt server.key\n"
      << "  to each device host  ca.crt client.crt client.key\n"
      << "  to neither           ca.key, which can sign more certificates\n";
  return absl::OkStatus();
}

}  // namespace

void AddCertsCommand(CLI::App& app, const std::function<void(const absl::Status&)>& finish) {
  CLI::App* certs = app.add_subcommand("certs", "Manage the certificates for mutual TLS");
  certs->require_subcommand(1);
  CLI::App* init = certs->add_subcommand(
      "init", "Create an authority, with certificates for the server and its clients");
  const auto options = std::make_shared<CertsOptions>();
  init->add_option("DIR", options->folder, "The folder to write to")
      ->type_name("")
      ->check([](const std::string& path) { return path.empty() ? "the path is empty" : ""; })
      ->required();
  init->add_option("--host", options->hosts,
                   "The names and IP addresses under which clients reach the server (default: this "
                   "machine's name); localhost is always included")
      ->type_name("NAME");
  init->callback([options, finish] { finish(InitCerts(*options, std::cout)); });
}

}  // namespace opjudge
