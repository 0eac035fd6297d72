#include "cli/flags.h"

#include <algorithm>
#include <map>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "cli/variables.h"

namespace opjudge {

void AddWorkersFlag(CLI::App& command, int& workers) {
  command.add_option("--workers", workers, "Replay processes (default: one a core, at most 8)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""));
}

void AddPluginFlag(CLI::App& command, std::vector<std::string>& plugins) {
  command.add_option("--plugin", plugins, "A shared library with references for more operators")
      ->type_name("PATH")
      ->allow_extra_args(false);
}

void AddEvidenceFlag(CLI::App& command, uint64_t& bytes) {
  AddSizeFlag(command, "--max-evidence", bytes,
              "Tensors stored for one run's reproducers; 0 stores none (default: 2GiB)");
}

CLI::Option* AddTlsFlags(CLI::App& command, TlsRole role, TlsOptions& options) {
  const std::string_view stem = RoleName(role);
  CLI::Option* folder =
      command
          .add_option("--tls", options.folder,
                      absl::StrCat("The folder with ca.crt, ", stem, ".crt and ", stem, ".key"))
          ->type_name("DIR");
  command
      .add_option("--passphrase-file", options.passphrase_file,
                  "For an encrypted key (default: ask on the terminal)")
      ->type_name("FILE");
  return folder;
}

void AddServerFlags(CLI::App& command, std::string& server, TlsOptions& tls, std::string_view help,
                    std::string_view otherwise) {
  command
      .add_option("--server", server,
                  absl::StrCat(help, " (default: $", kServerVariable,
                               otherwise.empty() ? "" : ", or else ", otherwise, ")"))
      ->type_name("HOST:PORT");
  CLI::Option* folder = AddTlsFlags(command, TlsRole::kClient, tls);
  folder->description(absl::StrCat(folder->get_description(), " (default: $", kTlsVariable, ")"));
}

void ChooseServer(const CLI::App& command, std::string& server, TlsOptions& tls) {
  const auto given = [&](const char* flag) { return Given(command, flag); };
  const bool stays_here = given("--record") || std::ranges::any_of(kEmbeddedFlags, given);
  if (!given("--server") && !stays_here) server = Variable(kServerVariable);
  if (server.empty()) {
    if (!given("--server") && !given("--tls")) return;
    throw CLI::ValidationError(
        "no server is named; give --server HOST:PORT with --tls, or neither");
  }
  if (!given("--tls")) tls.folder = Variable(kTlsVariable);
  if (!tls.folder.empty()) return;
  throw CLI::ValidationError(absl::StrCat(given("--server") ? "--server" : kServerVariable,
                                          " needs certificates; give --tls or ", kTlsVariable,
                                          " a folder made by `opjudge certs init`"));
}

bool Given(const CLI::App& command, const char* flag) {
  const CLI::Option* option = command.get_option_no_throw(flag);
  return option != nullptr && option->count() > 0;
}

std::string RejectEmpty(const std::string& text) { return text.empty() ? "it is empty" : ""; }

CLI::Option* AddSizeFlag(CLI::App& command, const std::string& name, uint64_t& bytes,
                         const std::string& help) {
  return command.add_option(name, bytes, help)
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->transform([](const std::string& size) {
        if (!size.contains('.')) return size;
        throw CLI::ValidationError("a size has no fraction; write 1536MiB for 1.5GiB");
      });
}

CLI::Option* AddDurationFlag(CLI::App& command, const std::string& name, absl::Duration& duration,
                             const std::string& help) {
  const std::map<std::string, double> seconds = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
  return command
      .add_option_function<double>(
          name, [&duration](double value) { duration = absl::Seconds(value); }, help)
      ->type_name("TIME")
      ->transform(CLI::AsNumberWithUnit(seconds).description(""))
      ->check(CLI::Range(0.001, 1e10).description(""));
}

}  // namespace opjudge
