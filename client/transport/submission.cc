#include "client/transport/submission.h"

#include <memory>
#include <utility>

#include "client/transport/player.h"

namespace opjudge {

Submission::Submission(std::filesystem::path folder, const v1::RecordingSource& source)
    : folder_(std::move(folder)) {
  hello_.set_run(source.run());
  hello_.set_client(source.client());
  hello_.set_host(source.host());
}

Stream::Outcome Submission::Advance(const Connection& connection,
                                    recording::SegmentReader::Growth growth,
                                    const Stream::OnSettled& on_settled,
                                    const std::stop_token& abort) {
  recording::Reader reader(folder_, client(), {.from = cursor_, .growth = growth});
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
