#include "msprobe/offline/driver.h"

#include <chrono>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/environment.h"
#include "cli/installation.h"
#include "msprobe/offline/known_apis.h"
#include "rapidjson/document.h"

namespace opjudge::msprobe {
namespace {

using rapidjson::Value;

constexpr absl::Duration kExitGrace = absl::Seconds(30);
constexpr absl::Duration kExitPoll = absl::Milliseconds(2);

constexpr char kScript[] = "opjudge/msprobe/_offline/start.py";

std::filesystem::path PackageParent() { return ProgramFolder().parent_path().parent_path(); }

std::string TextOf(const Value& value) { return {value.GetString(), value.GetStringLength()}; }

OutputSource ReadSource(const Value& json) {
  OutputSource source{json["call"].GetUint64(), json["elements"].GetInt64(),
                      json["twins"].GetInt()};
  for (const Value& size : json["shape"].GetArray()) source.shape.push_back(size.GetInt64());
  return source;
}

Direction ReadDirection(const Value& json) {
  Direction direction;
  direction.verdicts.resize(json["calls"].GetUint64());
  if (json.HasMember("skip")) {
    direction.skip = TextOf(json["skip"]);
    direction.incomplete = json["incomplete"].GetBool();
    return direction;
  }
  for (const Value& output : json["outputs"].GetArray()) {
    direction.outputs.push_back(output.IsNull() ? std::nullopt : std::optional(ReadSource(output)));
  }
  return direction;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Driver>> Driver::Start(const Options& options) {
  ABSL_ASSIGN_OR_RETURN(const std::string python, FindPython());
  auto [ours, theirs] = Channel::SocketPair();
  // The terminal sends these to the whole group, and we must not take them for a crash.
  sigset_t mask = options.signal_mask;
  for (const int signal : {SIGINT, SIGHUP, SIGQUIT, SIGTERM}) sigaddset(&mask, signal);
  ABSL_ASSIGN_OR_RETURN(
      const Child child,
      Child::Start(python,
                   {python, PackageParent() / kScript, options.agent, options.dump.path,
                    options.dump.dump_data_dir, absl::StrCat(options.device),
                    options.jit_compile ? "1" : "0"},
                   {}, mask, theirs.get()));
  return std::unique_ptr<Driver>(
      new Driver(child, Channel(std::move(ours)), options.runs_backward));
}

Driver::~Driver() {
  if (!exit_status_) Kill();
  AwaitExit();
}

void Driver::Give(std::span<const DumpedApi* const> apis) {
  std::string lines;
  for (const DumpedApi* api : apis) {
    const NameParts name = NameParts::Parse(api->name).value_or(NameParts());
    absl::StrAppend(&lines, api->name, " ", name.space, " ", name.api, " ", api->forward.offset,
                    " ", api->forward.size, " ", api->backward.offset, " ",
                    runs_backward_ ? api->backward.size : 0, "\n");
  }
  channel_.Send(lines);
}

std::optional<Driver::Message> Driver::Receive() {
  using enum Message::Kind;
  const std::optional<std::string_view> text = channel_.Receive(std::chrono::milliseconds(0));
  if (!text) return std::nullopt;
  rapidjson::Document json;
  if (json.Parse(text->data(), text->size()).HasParseError() || !json.IsObject()) {
    return Message{kError, "something in Python writes to standard input; remove it"};
  }
  if (json.HasMember("error")) return Message{kError, TextOf(json["error"])};
  if (json.HasMember("judged")) return Message{json["spent"].GetBool() ? kSpent : kJudged};
  if (json.HasMember("client")) {
    client_ = TextOf(json["client"]);
    return Message{kReady, TextOf(json["device"])};
  }
  Outcome outcome{.client = client_, .forward = ReadDirection(json["forward"])};
  if (json.HasMember("backward")) outcome.backward = ReadDirection(json["backward"]);
  return Message{kReplayed, "", std::move(outcome)};
}

int Driver::AwaitExit() {
  const absl::Time deadline = absl::Now() + kExitGrace;
  while (!exit_status_) {
    exit_status_ = child_.Reap();
    if (exit_status_) break;
    if (absl::Now() > deadline) Kill();
    absl::SleepFor(kExitPoll);
  }
  return *exit_status_;
}

}  // namespace opjudge::msprobe
