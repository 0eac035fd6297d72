#include "cli/judging_flags.h"

#include <array>
#include <ranges>
#include <span>
#include <string_view>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/flags.h"
#include "common/standard.h"

namespace opjudge {
namespace {

// CLI11's own `needs` and `excludes` would name the rule but not the cure.
void Refuse(const CLI::App& command, std::span<const char* const> flags, std::string_view why) {
  for (const char* flag : flags) {
    if (Given(command, flag))
      throw CLI::ValidationError(absl::StrCat(flag, " has no effect ", why));
  }
}

}  // namespace

void AddDeliveryFlags(CLI::App& command, DeliveryOptions& options) {
  AddServerFlags(command, options.server, options.tls, "A remote server", "an embedded one");
  command.add_option("--db", options.database, "Where the embedded server stores verdicts")
      ->type_name("PATH|URL")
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
      ->type_name(absl::StrJoin(std::views::keys(kStandards), "|"))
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

void SettleDeliveryFlags(const CLI::App& command, DeliveryOptions& options) {
  for (const char* flag : {"--db", "--record", "--spill"}) {
    if (!Given(command, flag)) continue;
    // After `--record=`, CLI11 takes the next word for the value.
    if (const std::string& path = command.get_option(flag)->results().back();
        path.empty() || path == "--") {
      throw CLI::ValidationError(absl::StrCat(flag, " is empty; give it a path"));
    }
  }
  if (Given(command, "--record")) {
    constexpr std::string_view kSubmit = "with --record; give it to `opjudge submit` instead";
    Refuse(command, std::array{"--server", "--tls", "--json"}, kSubmit);
    Refuse(command, kEmbeddedFlags, kSubmit);
    Refuse(command, std::array{"--fail-fast", "--fix", "--spill", "--max-spill"},
           "with --record; drop one of them");
  }
  ChooseServer(command, options.server, options.tls);
  if (options.server.empty()) {
    Refuse(command, std::array{"--spill", "--max-spill"}, "without --server; drop it");
  } else {
    Refuse(command, kEmbeddedFlags, "with --server; give it to `opjudge serve` instead");
  }
}

}  // namespace opjudge
