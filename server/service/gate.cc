#include "server/service/gate.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "grpc/grpc_security_constants.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_context.h"

namespace opjudge {
namespace {

class NamedPass final : public Gate::Pass {
 public:
  explicit NamedPass(std::string name) : name_(std::move(name)) {}
  const std::string& name() const override { return name_; }

 private:
  std::string name_;
};

class FixedGate final : public Gate {
 public:
  explicit FixedGate(TlsIdentity identity) : identity_(std::move(identity)) {}

  std::shared_ptr<grpc::ServerCredentials> credentials() const override {
    grpc::SslServerCredentialsOptions options(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    options.pem_root_certs = identity_.authority;
    options.pem_key_cert_pairs.push_back({identity_.key, identity_.certificate});
    return grpc::SslServerCredentials(options);
  }

  absl::Time expiry() const override { return identity_.expiry; }

  absl::StatusOr<std::unique_ptr<Pass>> Admit(grpc::ServerContext& context) override {
    const auto names = context.auth_context()->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
    if (names.empty() || names[0].empty()) {
      return absl::UnauthenticatedError("the certificate has no name; issue one that has");
    }
    return std::make_unique<NamedPass>(std::string(names[0].data(), names[0].size()));
  }

 private:
  TlsIdentity identity_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gate>> Gate::Open(const TlsOptions& options, const std::string&) {
  ABSL_ASSIGN_OR_RETURN(TlsIdentity identity, LoadTlsIdentity(options.folder, TlsRole::kServer));
  return std::make_unique<FixedGate>(std::move(identity));
}

}  // namespace opjudge
