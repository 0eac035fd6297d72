#include "cli/submit_command.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/flags.h"
#include "cli/judging_flags.h"
#include "cli/messages.h"
#include "cli/offline/source.h"
#include "cli/signals.h"
#include "cli/submitter.h"

namespace opjudge {
namespace {

struct SubmitOptions {
  DeliveryOptions delivery{.database = kDefaultDatabase};
  std::string folder;
  bool watch = false;
};

absl::Status CheckRecording(const std::string& folder) {
  ABSL_ASSIGN_OR_RETURN(const auto clients, recording::ListClients(folder));
  const auto has_segments = [](const std::filesystem::path& client) {
    return !absl::IsNotFound(recording::ReadSource(client).status());
  };
  if (std::ranges::any_of(clients, has_segments)) return absl::OkStatus();
  if (const std::optional<std::string> advice = AdviceOnSpills(clients)) {
    return absl::NotFoundError(*advice);
  }
  return absl::NotFoundError(absl::StrCat(
      folder, " holds no recording; name the folder that `opjudge run --record` was given"));
}

int Submit(const SubmitOptions& options) {
  if (!options.watch) {
    if (const absl::Status valid = CheckRecording(options.folder); !valid.ok()) return Fail(valid);
  }
  Signals signals({SIGINT, SIGTERM});
  const auto link = ServerLink::Open(options.delivery);
  if (!link.ok()) return Fail(link.status());
  const auto findings = Findings::Create(options.delivery);
  if (!findings.ok()) return Fail(findings.status());
  std::stop_source stop;
  const std::jthread listener = signals.OnEach([&] { stop.request_stop(); });
  return Submitter({options.folder, options.delivery.run_id, options.watch}, **link, **findings,
                   stop.get_token())
      .Submit();
}

}  // namespace

void AddSubmitCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<SubmitOptions>();
  CLI::App* submit = app.add_subcommand("submit", "Judge the calls in a recording");
  submit->add_option("DIR", options->folder, "The recording")->type_name("")->required();
  submit->add_flag("--watch", options->watch, "Follow the folder until SIGINT or SIGTERM");
  AddDeliveryFlags(*submit, options->delivery);
  submit->get_option("--run-id")->description("The run's name (default: the recorded one)");
  submit->callback([submit, options, &exit_status] {
    SettleDeliveryFlags(*submit, options->delivery);
    exit_status = Submit(*options);
  });
}

}  // namespace opjudge
