#include "cli/judging_flags.h"

#include <initializer_list>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "cli/flags.h"

namespace opjudge {
namespace {

bool Given(const CLI::App& command, const char* flag) {
  const CLI::Option* option = command.get_option_no_throw(flag);
  return option != nullptr && option->count() > 0;
}

// CLI11's own `needs` and `excludes` would name the rule but not the cure.
void Refuse(const CLI::App& command, std::initializer_list<const char*> flags,
            std::string_view why) {
  for (const char* flag : flags) {
    if (Given(command, flag))
      throw CLI::ValidationError(absl::StrCat(flag, " has no effect ", why));
  }
}

}  // namespace

void AddDeliveryFlags(CLI::App& command, DeliveryOptions& options) {
  command.add_option("--server", options.server, "A remote server (default: an embedded one)")
      ->type_name("HOST:PORT");
  AddTlsFlags(command, TlsRole::kClient, options.tls);
  command.add_option("--db", options.database, "Where the embedded server stores verdicts")
      ->type_name("PATH")
      ->capture_default_str();
  command
      .add_option("--run-id", options.run_id, "The run's name; hosts that share it form one run")
      ->type_name("NAME");
  command.add_option("--json", options.json, "Also write the verdicts here, one a line")
      ->type_name("FILE");
  AddWorkersFlag(command, options.workers);
  AddPluginFlag(command, options.plugins);
  AddEvidenceFlag(command, options.max_evidence_bytes);
}

void AddJudgingFlags(CLI::App& command, JudgingOptions& options) {
  AddDeliveryFlags(command, options.delivery);
  command.add_option("--standard", options.standard, "The rule that turns metrics into verdicts")
      ->type_name("NAME")
      ->capture_default_str();
  command
      .add_option("--record", options.record,
                  "Keep the calls here for `opjudge submit`, and use no server")
      ->type_name("DIR");
  command
      .add_option("--spill", options.spill,
                  "Where calls wait while the server is away (default: $TMPDIR or /var/tmp)")
      ->type_name("DIR");
  AddSizeFlag(command, "--max-spill", options.max_spill_bytes,
              "Hold the training back once this much waits there (default: 10GiB)");
  AddDurationFlag(command, "--max-stall", options.max_stall,
                  "Let a training that is held back go on unchecked after this (default: 5m)");
}

void CheckDeliveryFlags(const CLI::App& command, const DeliveryOptions& options) {
  for (const char* flag : {"--db", "--record", "--spill"}) {
    if (!Given(command, flag)) continue;
    // After `--record=`, CLI11 takes the next word for the value.
    if (const std::string& path = command.get_option(flag)->results().back();
        path.empty() || path == "--") {
      throw CLI::ValidationError(absl::StrCat(flag, " is empty; give it a path"));
    }
  }
  if (Given(command, "--record")) {
    Refuse(command,
           {"--server", "--tls", "--db", "--workers", "--plugin", "--max-evidence", "--json"},
           "with --record; give it to `opjudge submit` instead");
    Refuse(command, {"--fail-fast", "--fix", "--spill", "--max-spill"},
           "with --record; drop one of them");
  } else if (options.server.empty()) {
    if (Given(command, "--server") || Given(command, "--tls")) {
      throw CLI::ValidationError(
          "no server is named; give --server HOST:PORT with --tls, or neither");
    }
    Refuse(command, {"--spill", "--max-spill"}, "without --server; drop it");
  } else if (options.tls.folder.empty()) {
    throw CLI::ValidationError(
        "--server needs certificates; add --tls DIR, a folder made by `opjudge certs init`");
  } else {
    Refuse(command, {"--db", "--workers", "--plugin", "--max-evidence"},
           "with --server; give it to `opjudge serve` instead");
  }
}

}  // namespace opjudge
