#include "client/transport/submission.h"

#include <memory>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "client/transport/player.h"
#include "client/transport/recording/format.h"

namespace opjudge {
namespace {

std::string IdInRun(std::string_view client, std::string_view run) {
  const recording::Digest digest = recording::DigestOf(absl::StrCat(client, "/", run));
  return absl::BytesToHexString(recording::View(digest)).substr(0, client.size());
}

}  // namespace

Submission::Submission(std::filesystem::path folder, const v1::RecordingSource& source,
                       const std::string& run)
    : folder_(std::move(folder)), recorded_client_(source.client()) {
  hello_.set_run(run);
  hello_.set_client(run == source.run() ? source.client() : IdInRun(source.client(), run));
  hello_.set_host(source.host());
}

Stream::Outcome Submission::Advance(const Connection& connection,
                                    recording::SegmentReader::Growth growth,
                                    const Stream::OnSettled& on_settled,
                                    const std::stop_token& abort) {
  recording::Reader reader(folder_, recorded_client_, {.from = cursor_, .growth = growth});
  Stream::Outcome outcome;
  // Even without a call, the run must learn of a client that has not finished.
  if (reader.Next() || reader.end() || !announced_) {
    outcome = Play(reader, connection, on_settled, abort);
  }
  losses_.insert(reader.losses().begin(), reader.losses().end());
  if (!outcome.status.ok()) return outcome;
  announced_ = true;
  cursor_ = reader.cursor();
  end_ = reader.end();
  return {reader.status(), Stream::Fault::kOurs};
}

std::optional<v1::RecordingEnd> Submission::ReadEnd() const {
  if (end_) return end_;
  recording::Reader reader(folder_, recorded_client_,
                           {.from = {.segment = recording::kEndSegment}});
  reader.Next();
  return reader.end();
}

Stream::Outcome Submission::Play(recording::Reader& reader, const Connection& connection,
                                 const Stream::OnSettled& on_settled,
                                 const std::stop_token& abort) {
  const absl::StatusOr<std::unique_ptr<Player>> player = Player::Create();
  if (!player.ok()) return {player.status(), Stream::Fault::kOurs};
  if (connection.embedded()) hello_.set_shared_memory(connection.Share((*player)->memory()));
  Stream stream(connection, abort);
  if (!stream.Open(hello_)) return stream.Finish();
  return (*player)->Play(reader, stream, [&](auto verdicts) {
    cursor_.sequence = verdicts.back()->origin().sequence() + 1;
    return on_settled(verdicts);
  });
}

}  // namespace opjudge
