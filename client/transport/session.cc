#include "client/transport/session.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "client/transport/backlog.h"
#include "client/transport/intake.h"
#include "client/transport/stream.h"
#include "common/ledger.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/local.pb.h"

namespace opjudge {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestPause = absl::Seconds(1);

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void Sleep(absl::Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(duration),
                                         [] { return false; });
}

v1::Account ReadAccount(const Ledger& ledger) {
  v1::Account account;
  account.set_captured(ledger.captured());
  for (const Ledger::Tally& counted : ledger.tallies()) {
    v1::Tally& tally = *account.add_tallies();
    tally.set_kind(static_cast<v1::TallyKind>(counted.kind));
    tally.set_what(counted.what.view());
    tally.set_count(counted.count);
  }
  if (const Ledger::LastCall& last = ledger.last_call();
      !ledger.orderly_end() && !last.op.view().empty()) {
    v1::Origin& origin = *account.mutable_last_call();
    origin.set_op(last.op.view());
    origin.set_rank(last.rank);
    origin.set_step(last.step);
    origin.set_phase(static_cast<v1::Phase>(last.phase));
    origin.set_module(last.module.view());
    origin.set_source(last.source.view());
    account.set_last_call_returned(last.returned);
  }
  return account;
}

class Session {
 public:
  Session(const SessionOptions& options, const Connection& connection, Observer& observer,
          const std::string& client, std::shared_ptr<SharedMemory> memory)
      : options_(options),
        connection_(connection),
        observer_(observer),
        memory_(std::move(memory)),
        ledger_(Ledger::In(*memory_)) {
    hello_.set_run(options.run);
    hello_.set_client(client);
    hello_.set_host(HostName());
    if (connection.embedded()) hello_.set_shared_memory(connection.Share(memory_));
  }

  void Serve(Channel& channel, const std::stop_token& abort) {
    absl::Status taken_in;
    std::jthread intake([&] {
      const Hashing hashing = connection_.embedded() ? Hashing::kOff : Hashing::kOn;
      taken_in = TakeInCalls(channel, *memory_, hashing, backlog_);
      if (!taken_in.ok()) ledger_.Abandon(taken_in.message());
      channel.Shutdown();
      backlog_.Close(ReadAccount(ledger_));
    });
    absl::Status status = Deliver(abort);
    if (!status.ok() && !ledger_.abandoned()) ledger_.Abandon(status.message());
    intake.join();
    status.Update(taken_in);
    observer_.OnEnd(backlog_.account().value(), status);
  }

 private:
  absl::Status Deliver(const std::stop_token& abort) {
    std::optional<absl::Time> away_since;
    absl::Duration pause = kFirstPause;
    while (!abort.stop_requested()) {
      Stream stream(connection_, memory_, backlog_,
                    [this](auto settled) { return Settle(settled); });
      const Stream::Outcome outcome = stream.Run(hello_, abort);
      if (outcome.status.ok()) return outcome.status;
      if (abort.stop_requested()) break;
      if (!outcome.transient) return outcome.status;

      if (!away_since || outcome.server_worked) {
        away_since = absl::Now();
        pause = kFirstPause;
      }
      if (absl::Now() - *away_since >= options_.patience) {
        return absl::UnavailableError(
            absl::StrCat("gave up on the server after ", absl::ToDoubleSeconds(options_.patience),
                         " s: ", connection_.Explain(outcome.status).message()));
      }
      Sleep(pause, abort);
      pause = std::min(2 * pause, kLongestPause);
    }
    return absl::CancelledError("interrupted before every call had its verdict");
  }

  absl::Status Settle(std::span<const ReceivedVerdict> settled) {
    std::vector<const v1::Verdict*> verdicts;
    verdicts.reserve(settled.size());
    for (const ReceivedVerdict& received : settled) verdicts.push_back(received.verdict);
    absl::Status status = observer_.OnVerdicts(hello_.client(), verdicts);
    if (!status.ok()) return status;
    for (const v1::Verdict* verdict : verdicts) {
      if (verdict->status() == v1::STATUS_FAIL) ledger_.CountFailure();
    }
    ledger_.Settle(verdicts.back()->origin().sequence() + 1);
    return status;
  }

  const SessionOptions& options_;
  const Connection& connection_;
  Observer& observer_;
  const std::shared_ptr<SharedMemory> memory_;
  Ledger& ledger_;
  v1::Hello hello_;
  Backlog backlog_;
};

absl::StatusOr<std::shared_ptr<SharedMemory>> MapMemory(FileDescriptor file) {
  try {
    auto memory = SharedMemory::Map(std::move(file), SharedMemory::Access::kReadWrite);
    if (memory->size() >= Ledger::kBytes) return memory;
    throw std::system_error(std::make_error_code(std::errc::invalid_argument));
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot map the memory of a captured process (", error.what(),
                     "); raise the limits on address space and open files"));
  }
}

}  // namespace

void ServeSession(const SessionOptions& options, const Connection& connection, Channel& channel,
                  Observer& observer, const std::stop_token& abort) {
  const std::optional<std::string_view> greeting = channel.Receive();
  if (!greeting) {
    observer.OnEnd({}, absl::AbortedError("a process could not be captured, so the check is "
                                          "incomplete; its own message says why"));
    return;
  }
  v1::CaptureMessage first;
  absl::StatusOr<std::shared_ptr<SharedMemory>> memory = absl::DataLossError(
      "a captured process did not name itself; use the same opjudge for the command and in Python");
  if (first.ParseFromString(*greeting) && !first.client().empty()) {
    memory = MapMemory(channel.TakeDescriptor());
  }
  if (!memory.ok()) {
    channel.Shutdown();
    observer.OnEnd({}, memory.status());
    return;
  }
  Session(options, connection, observer, first.client(), *std::move(memory)).Serve(channel, abort);
}

}  // namespace opjudge
