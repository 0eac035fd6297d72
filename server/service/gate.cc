#include "server/service/gate.h"

#include <mutex>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "common/wire/grpc_settings.h"
#include "common/wire/sleep.h"
#include "grpc/grpc_security_constants.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "grpcpp/server_context.h"
#include "server/service/certificate_watch.h"
#include "server/service/client_trust.h"
#include "server/service/telemetry.h"

namespace opjudge {
namespace {

namespace tls = grpc::experimental;

constexpr absl::Duration kPollInterval = absl::Milliseconds(500);
constexpr absl::Duration kRefusalPeriod = absl::Minutes(1);
constexpr size_t kRefusalLinesPerPeriod = 20;

std::vector<Certificate> Presented(const grpc::string_ref& own, const grpc::string_ref& rest) {
  return ParseCertificates(std::string(own.begin(), own.end()).append(rest.begin(), rest.end()));
}

grpc::string_ref Property(const grpc::ServerContext& context, const char* name) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  if (peer == nullptr) return {};
  const std::vector<grpc::string_ref> values = peer->FindPropertyValues(name);
  return values.empty() ? grpc::string_ref() : values.front();
}

// What the gate shares with gRPC's handshakes, which may outlive it.
class Guard {
 public:
  std::shared_ptr<const ClientTrust> trust() const {
    const std::lock_guard lock(mutex_);
    return trust_;
  }

  absl::Time expiry() const {
    const std::lock_guard lock(mutex_);
    return expiry_;
  }

  void Follow(const CertificateWatch& watch) {
    const std::lock_guard lock(mutex_);
    trust_ = watch.trust();
    expiry_ = watch.identity().expiry;
    if (absl::Now() < period_end_) return;
    if (unlogged_ > 0) Log("refusals-not-logged", {{"count", std::exchange(unlogged_, 0)}});
    logged_.clear();
    period_end_ = absl::Now() + kRefusalPeriod;
  }

  void NoteRefusal(std::string_view at, const ClientTrust::Decision& decision) {
    ++Counted().refusals;
    const std::string_view cause = decision.status.message();
    const std::lock_guard lock(mutex_);
    if (logged_.size() < kRefusalLinesPerPeriod && logged_.emplace(at, cause).second) {
      Log("client-refused", {{"at", at}, {"serial", decision.serial}, {"cause", cause}});
    } else {
      ++unlogged_;
    }
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const ClientTrust> trust_;
  absl::Time expiry_;
  absl::Time period_end_ = absl::InfinitePast();
  std::set<std::pair<std::string, std::string>> logged_;
  int64_t unlogged_ = 0;
};

// Ends the handshake of a stranger. The holder of a revoked certificate gets as far as `Admit`,
// since a handshake cannot tell it why it is refused.
class HandshakeCheck final : public tls::ExternalCertificateVerifier {
 public:
  explicit HandshakeCheck(std::shared_ptr<Guard> guard) : guard_(std::move(guard)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request,
              std::function<void(grpc::Status)> /*callback*/, grpc::Status* result) override {
    const ClientTrust::Decision decision =
        guard_->trust()->Decide(Presented(request->peer_cert(), request->peer_cert_full_chain()));
    if (!decision.genuine) guard_->NoteRefusal("handshake", decision);
    *result = decision.genuine ? grpc::Status::OK : grpc::Status(grpc::UNAUTHENTICATED, "refused");
    return true;
  }

  void Cancel(tls::TlsCustomVerificationCheckRequest* /*request*/) override {}

 private:
  const std::shared_ptr<Guard> guard_;
};

class WatchfulGate final : public Gate {
 public:
  explicit WatchfulGate(CertificateWatch watch) : watch_(std::move(watch)) {}

  absl::Status Start() {
    guard_->Follow(watch_);
    ABSL_RETURN_IF_ERROR(PresentIdentity());
    ABSL_ASSIGN_OR_RETURN(tls::TlsServerCredentialsOptions options,
                          tls::TlsServerCredentialsOptions::Create(provider_));
    options.set_min_tls_version(TLS1_3);
    // TLS still proves that the client holds the key. HandshakeCheck verifies the chain in place of
    // gRPC, which would refuse without a word to the operator.
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_BUT_DONT_VERIFY);
    options.set_certificate_verifier(HandshakeCheck::Create<HandshakeCheck>(guard_));
    credentials_ = tls::TlsServerCredentials(options);
    watcher_ = std::jthread([this](const std::stop_token& stop) { Watch(stop); });
    return absl::OkStatus();
  }

  std::shared_ptr<grpc::ServerCredentials> credentials() const override { return credentials_; }
  absl::Time expiry() const override { return guard_->expiry(); }

  absl::StatusOr<std::unique_ptr<Pass>> Admit(grpc::ServerContext& context) override {
    Rpc rpc{.context = &context,
            .presented = Presented(Property(context, GRPC_X509_PEM_CERT_PROPERTY_NAME),
                                   Property(context, GRPC_X509_PEM_CERT_CHAIN_PROPERTY_NAME)),
            .trust = guard_->trust()};
    const ClientTrust::Decision decision = rpc.trust->Decide(rpc.presented);
    if (!decision.status.ok()) {
      guard_->NoteRefusal("request", decision);
      return decision.status;
    }
    rpc.expiry = decision.expiry;
    return std::make_unique<WatchedPass>(*this, std::move(rpc), decision.name);
  }

 private:
  struct Rpc {
    grpc::ServerContext* context;
    std::vector<Certificate> presented;
    // It is admitted for as long as this is the current one, up to `expiry`.
    std::shared_ptr<const ClientTrust> trust;
    absl::Time expiry;
  };

  class WatchedPass final : public Pass {
   public:
    WatchedPass(WatchfulGate& gate, Rpc rpc, std::string name)
        : gate_(gate), rpc_(std::move(rpc)), name_(std::move(name)) {
      const std::lock_guard lock(gate_.mutex_);
      gate_.running_.insert(&rpc_);
    }

    ~WatchedPass() override {
      const std::lock_guard lock(gate_.mutex_);
      gate_.running_.erase(&rpc_);
    }

    const std::string& name() const override { return name_; }

   private:
    WatchfulGate& gate_;
    Rpc rpc_;
    const std::string name_;
  };

  absl::Status PresentIdentity() {
    return provider_->UpdateIdentityKeyCertPair(std::vector<tls::IdentityKeyOrSignerCertPair>{
        {.private_key = watch_.identity().key,
         .certificate_chain = watch_.identity().certificate}});
  }

  void Watch(const std::stop_token& stop) {
    while (Sleep(kPollInterval, stop)) {
      if (const absl::Status status = watch_.Refresh() ? PresentIdentity() : absl::OkStatus();
          !status.ok()) {
        Log("certificates-not-reloaded", {{"cause", status.message()}});
      }
      guard_->Follow(watch_);
      CancelUnwelcome();
    }
  }

  // A cancelled client tries again, and then hears the cause from `Admit`.
  void CancelUnwelcome() {
    const std::lock_guard lock(mutex_);
    std::erase_if(running_, [&](Rpc* rpc) {
      if (rpc->trust == watch_.trust() && absl::Now() < rpc->expiry) return false;
      rpc->trust = watch_.trust();
      const ClientTrust::Decision decision = rpc->trust->Decide(rpc->presented);
      rpc->expiry = decision.expiry;
      if (decision.status.ok()) return false;
      guard_->NoteRefusal("stream", decision);
      rpc->context->TryCancel();
      return true;
    });
  }

  CertificateWatch watch_;
  const std::shared_ptr<Guard> guard_ = std::make_shared<Guard>();
  const std::shared_ptr<tls::InMemoryCertificateProvider> provider_ =
      std::make_shared<tls::InMemoryCertificateProvider>();
  std::shared_ptr<grpc::ServerCredentials> credentials_;

  std::mutex mutex_;
  std::set<Rpc*> running_;
  std::jthread watcher_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gate>> Gate::Open(const TlsOptions& options,
                                                 const std::string& revoked) {
  ABSL_ASSIGN_OR_RETURN(CertificateWatch watch, CertificateWatch::Open(options, revoked));
  InitializeGrpc();
  auto gate = std::make_unique<WatchfulGate>(std::move(watch));
  ABSL_RETURN_IF_ERROR(gate->Start());
  return gate;
}

}  // namespace opjudge
