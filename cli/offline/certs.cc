#include "cli/offline/certs.h"

#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "common/text.h"
#include "common/tls/authority.h"
#include "common/tls/authority_folder.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/pem.h"
#include "common/tls/revocations.h"
#include "common/tls/tls_folder.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

struct CertsOptions {
  TlsOptions authority;
  std::string name;
  bool server = false;
  std::vector<std::string> hosts;
  std::string out;
  absl::Duration lifetime = kCertificateLifetime;
};

std::vector<std::string> ServerNames(std::vector<std::string> given) {
  if (utsname machine{}; given.empty() && uname(&machine) == 0) {
    given.emplace_back(machine.nodename);
  }
  given.insert(given.end(), {"localhost", "127.0.0.1", "::1"});
  std::vector<std::string> names;
  for (const std::string& name : given) {
    if (!std::ranges::contains(names, name)) names.push_back(name);
  }
  return names;
}

// A renewal must not lock out the clients that use one of the present names.
std::vector<std::string> RenewedServerNames(const CertsOptions& options, const fs::path& out) {
  std::vector<std::string> names;
  for (const fs::path& folder : {out, fs::path(options.authority.folder)}) {
    const auto present = ParseCertificates(ReadTlsFileIfAny(folder / "server.crt").value_or(""));
    if (names.empty() && !present.empty()) names = CertificateHosts(*present.front());
  }
  names.insert(names.end(), options.hosts.begin(), options.hosts.end());
  return ServerNames(names);
}

void SayHosts(const std::vector<std::string>& names) {
  std::cout << "Clients may reach the server as " << absl::StrJoin(names, ", ") << ".\n";
}

absl::StatusOr<AuthorityFolder> OpenAuthority(const TlsOptions& options) {
  if (const auto warning = ExposedKeyWarning(fs::path(options.folder) / "ca.key")) {
    Say(*warning);
  }
  return AuthorityFolder::Open(options);
}

absl::Status Init(const CertsOptions& options) {
  const std::vector<std::string> names = ServerNames(options.hosts);
  ABSL_RETURN_IF_ERROR(InitTlsFolder(options.out, names));
  std::cout << "Wrote certificates to " << Printable(options.out) << ", valid until "
            << absl::FormatTime("%Y-%m-%d", absl::Now() + kCertificateLifetime, absl::UTCTimeZone())
            << ".\n";
  SayHosts(names);
  std::cout << "\n"
            << "  to the server host   ca.crt server.crt server.key\n"
            << "  to each device host  ca.crt client.crt client.key\n"
            << "  to neither           ca.key, which can sign more certificates\n\n"
            << "The client's name is 'opjudge client'. `opjudge certs issue NAME` gives a team its "
               "own.\n";
  return absl::OkStatus();
}

absl::Status CheckIssueFlags(const CertsOptions& options) {
  if (options.server == !options.name.empty()) {
    return absl::InvalidArgumentError(
        "a certificate is for a client or for the server; give either a NAME or --server");
  }
  if (!options.server && !options.hosts.empty()) {
    return absl::InvalidArgumentError("a client's certificate has no hosts; drop --host");
  }
  if (options.out.empty() && (options.name.contains('/') || options.name.starts_with('.'))) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", options.name, "' is no name for a folder; add --out DIR"));
  }
  return absl::OkStatus();
}

absl::Status Issue(const CertsOptions& options) {
  ABSL_RETURN_IF_ERROR(CheckIssueFlags(options));
  std::string out = options.out;
  if (out.empty()) out = options.server ? options.authority.folder : options.name;
  ABSL_ASSIGN_OR_RETURN(AuthorityFolder authority, OpenAuthority(options.authority));

  CertificateRequest request{.not_after = absl::Now() + options.lifetime, .name = options.name};
  if (options.server) {
    request.role = TlsRole::kServer;
    request.hosts = RenewedServerNames(options, out);
  }
  ABSL_ASSIGN_OR_RETURN(const AuthorityFolder::Issued issued, authority.Issue(request, out));
  std::cout << (issued.kept_key ? "Renewed the certificate of "
                                : "Wrote a key and a certificate for ")
            << (options.server ? "the server" : "'" + Printable(options.name) + "'")
            << (issued.kept_key ? " in " : " to ") << Printable(out) << ", valid until "
            << FormatDate(issued.expiry) << ".\n";
  if (options.server) SayHosts(request.hosts);
  return absl::OkStatus();
}

absl::Status Revoke(const CertsOptions& options) {
  ABSL_ASSIGN_OR_RETURN(AuthorityFolder authority, OpenAuthority(options.authority));
  ABSL_ASSIGN_OR_RETURN(const int count, authority.Revoke(options.name));
  std::cout << "Revoked " << count << (count == 1 ? " certificate" : " certificates") << " of '"
            << Printable(options.name) << "'. If the server has a folder of its own, copy "
            << Printable((fs::path(options.authority.folder) / kCrlFile).string()) << " there.\n";
  return absl::OkStatus();
}

void AddAuthorityFlags(CLI::App& command, TlsOptions& options) {
  AddTlsFlags(command, TlsRole::kServer, options)
      ->description("The authority's folder, with ca.crt and ca.key")
      ->check(RejectEmpty)
      ->required();
}

}  // namespace

void AddCertsCommand(CLI::App& app, const std::function<void(const absl::Status&)>& finish) {
  CLI::App* certs = app.add_subcommand("certs", "Manage the certificates for mutual TLS");
  certs->require_subcommand(1);
  const auto options = std::make_shared<CertsOptions>();
  const auto add = [&](const char* name, const char* help, auto run) {
    return certs->add_subcommand(name, help)->callback([=] { finish(run(*options)); });
  };

  CLI::App* init =
      add("init", "Create an authority, with certificates for the server and a client", Init);
  init->add_option("DIR", options->out, "The folder to write to")
      ->type_name("")
      ->check(RejectEmpty)
      ->required();
  init->add_option("--host", options->hosts,
                   "The names and IP addresses under which clients reach the server (default: this "
                   "machine's name); localhost is always included")
      ->type_name("NAME");

  CLI::App* issue = add("issue", "Make or renew a client's certificate, or the server's", Issue);
  issue->add_option("NAME", options->name, "The client's name, which owns its runs")->type_name("");
  issue->add_flag("--server", options->server, "The server's certificate, in place of a client's");
  AddAuthorityFlags(*issue, options->authority);
  issue
      ->add_option("--out", options->out,
                   "The folder to write to (default: ./NAME, or with --server the authority's)")
      ->type_name("DIR")
      ->check(RejectEmpty);
  issue->add_option("--host", options->hosts, "More names and IP addresses for the server")
      ->type_name("NAME");
  AddDurationFlag(*issue, "--lifetime", options->lifetime, "Such as 90d or 12h (default: 730d)");

  CLI::App* revoke = add("revoke", "Revoke every certificate that a client has so far", Revoke);
  revoke->add_option("NAME", options->name, "The client's name")->type_name("")->required();
  AddAuthorityFlags(*revoke, options->authority);
}

}  // namespace opjudge
