#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "server/sink/sink.h"

namespace opjudge {

// Gives the sink that a server is to use in place of the one that it has opened.
using SinkWrapper = std::function<std::unique_ptr<Sink>(std::unique_ptr<Sink>)>;

// Passes everything on. It is the base of those that watch what another sink is given.
class ForwardingSink : public Sink {
 public:
  explicit ForwardingSink(std::unique_ptr<Sink> inner) : inner_(std::move(inner)) {}

  absl::StatusOr<Run> OpenRun(const Run& run) override { return inner_->OpenRun(run); }
  absl::StatusOr<ClientKey> OpenClient(const Run& run, const Client& client) override {
    return inner_->OpenClient(run, client);
  }
  absl::Status Append(std::span<Entry> entries) override { return inner_->Append(entries); }
  absl::Status CloseClient(ClientKey client, const v1::Account& account) override {
    return inner_->CloseClient(client, account);
  }
  absl::StatusOr<EvidenceStock> CountEvidence(ClientKey client,
                                              const v1::Verdict& failure) override {
    return inner_->CountEvidence(client, failure);
  }
  absl::StatusOr<bool> KeepEvidence(ClientKey client, const v1::Verdict& failure,
                                    const Exhibit& exhibit, uint64_t max_run_bytes) override {
    return inner_->KeepEvidence(client, failure, exhibit, max_run_bytes);
  }
  absl::Status CheckWritable() override { return inner_->CheckWritable(); }
  absl::StatusOr<Run> FindRunFor(const Viewer& viewer, std::string_view name) override {
    return inner_->FindRunFor(viewer, name);
  }
  absl::StatusOr<std::vector<RunTotals>> ListRunsFor(const Viewer& viewer) override {
    return inner_->ListRunsFor(viewer);
  }
  absl::Status ReadRun(const Run& run, OnVerdict on_verdict, OnClient on_client) override {
    return inner_->ReadRun(run, on_verdict, on_client);
  }
  absl::Status ReadEvidenceFor(const Viewer& viewer, std::string_view call, v1::Evidence& evidence,
                               OnPiece on_piece) override {
    return inner_->ReadEvidenceFor(viewer, call, evidence, on_piece);
  }
  absl::StatusOr<std::vector<Activity>> ListActivity() override { return inner_->ListActivity(); }
  absl::StatusOr<bool> DeleteRun(const Activity& listed) override {
    return inner_->DeleteRun(listed);
  }
  absl::Status FreeDeletedRuns() override { return inner_->FreeDeletedRuns(); }
  absl::StatusOr<uint64_t> UsedBytes() override { return inner_->UsedBytes(); }

 private:
  std::unique_ptr<Sink> inner_;
};

}  // namespace opjudge
