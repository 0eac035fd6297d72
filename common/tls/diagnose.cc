#include "common/tls/diagnose.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "common/tls/chain.h"
#include "common/tls/pem.h"
#include "common/tls/tcp.h"
#include "openssl/err.h"
#include "openssl/ssl.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

using Context = OpenSslPtr<SSL_CTX, SSL_CTX_free>;
using Session = OpenSslPtr<SSL, SSL_free>;

constexpr std::array<unsigned char, 3> kHttp2 = {2, 'h', '2'};

// HTTP/2's preface with an empty SETTINGS frame, which any gRPC server answers.
constexpr std::string_view kGreeting("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", 33);

enum class Outcome : std::uint8_t { kDone, kTlsError, kClosed, kTimedOut };

Session CreateSession(const TlsIdentity& client, const std::string& host) {
  const Context context(SSL_CTX_new(TLS_client_method()));
  if (context == nullptr) return nullptr;
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_alpn_protos(context.get(), kHttp2.data(), kHttp2.size());
  for (const Certificate& root : ParseCertificates(client.authority)) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), root.get());
  }
  Session session(SSL_new(context.get()));
  SSL* ssl = session.get();
  if (ssl == nullptr) return nullptr;

  if (const std::vector<Certificate> chain = ParseCertificates(client.certificate);
      !chain.empty()) {
    const PrivateKey key = ParsePrivateKey(client.key);
    if (SSL_use_cert_and_key(ssl, chain[0].get(), key.get(), nullptr, 1) != 1) return nullptr;
    for (size_t i = 1; i < chain.size(); ++i) SSL_add1_chain_cert(ssl, chain[i].get());
  }
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) != 1) {
    SSL_set1_host(ssl, host.c_str());
    SSL_set_tlsext_host_name(ssl, host.c_str());
  }
  // OpenSSL's own socket code would raise SIGPIPE, so Exchange carries the bytes.
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  return session;
}

// Repeats `step`, an OpenSSL call, while it needs more from the server.
Outcome Exchange(SSL* ssl, int socket, absl::Time deadline, absl::FunctionRef<int()> step) {
  std::array<char, 4096> buffer{};
  while (true) {
    ERR_clear_error();
    const int state = SSL_get_error(ssl, step());
    // A handshake fits in the socket's buffer, and the read below notices a server that has gone.
    for (int size = 0; (size = BIO_read(SSL_get_wbio(ssl), buffer.data(), buffer.size())) > 0;) {
      send(socket, buffer.data(), size, MSG_NOSIGNAL);
    }
    if (state == SSL_ERROR_NONE) return Outcome::kDone;
    if (state == SSL_ERROR_ZERO_RETURN) return Outcome::kClosed;
    if (state != SSL_ERROR_WANT_READ) return Outcome::kTlsError;
    if (!WaitForSocket(socket, POLLIN, deadline)) return Outcome::kTimedOut;
    const ssize_t size = recv(socket, buffer.data(), buffer.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return Outcome::kClosed;
    if (size > 0) BIO_write(SSL_get_rbio(ssl), buffer.data(), static_cast<int>(size));
  }
}

absl::Status ExplainServerCertificate(const Endpoint& server, int error) {
  const auto explain = [&](const auto&... parts) {
    return absl::UnauthenticatedError(
        absl::StrCat("the certificate of the server at ", server.address, " ", parts...));
  };
  switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return explain("has expired; ", RenewalCure(TlsRole::kServer));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return explain("is not valid yet; check the clocks of both hosts");
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return explain(
          "is not for the host ", server.host,
          "; use a name that it lists, or add this one with `opjudge certs issue --server --host ",
          server.host, "`");
    case X509_V_ERR_INVALID_PURPOSE:
      return explain("is not a server certificate; give the server its server.crt and server.key");
    default:
      return explain(
          "is not from the authority in ca.crt; get a folder from the server's authority, ",
          "with `opjudge certs issue NAME`");
  }
}

// The server has proved who it is and then hung up. gRPC often does so without saying why.
absl::Status ExplainRejection(const TlsIdentity& client, const Endpoint& server, Outcome outcome) {
  const auto explain = [&](const auto&... parts) {
    return absl::UnauthenticatedError(absl::StrCat("the server at ", server.address,
                                                   " rejected the client certificate", parts...));
  };
  constexpr std::string_view kCure =
      "; get one from the server's authority, with `opjudge certs issue NAME`";
  if (client.certificate.empty()) return explain(": there is none", kCure);
  const std::string alert = TakeOpenSslError();
  // What a server that trusts our own ca.crt would say of our certificate.
  const Chain own = VerifyChain(ParseCertificates(client.certificate),
                                ParseCertificates(client.authority), TlsRole::kClient);
  switch (own.error) {
    case X509_V_OK:
      if (outcome == Outcome::kTlsError) return explain(" (", alert, ")", kCure);
      return absl::UnavailableError(
          absl::StrCat("the server at ", server.address, " hung up after the TLS handshake; ",
                       "check that it is running, its clock, and that it has the same ca.crt"));
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return explain(", which has expired; ", RenewalCure(TlsRole::kClient));
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return explain(", which is not valid yet; check the clocks of both hosts");
    case X509_V_ERR_INVALID_PURPOSE:
      return explain(", which is not meant for a client", kCure);
    case X509_V_ERR_CA_KEY_TOO_SMALL:
    case X509_V_ERR_CA_MD_TOO_WEAK:
      return explain(", which is signed too weakly; get one signed with SHA-256 and a longer key");
    default:
      return explain(", which is not from the authority in ca.crt", kCure);
  }
}

absl::Status Stranger(const Endpoint& server, std::string_view finding) {
  return absl::FailedPreconditionError(absl::StrCat(
      server.address, " ", finding, "; check that `opjudge serve` listens on that port"));
}

absl::Status ExplainFailure(SSL* ssl, const TlsIdentity& client, const Endpoint& server,
                            Outcome outcome) {
  if (outcome == Outcome::kTimedOut) {
    return absl::DeadlineExceededError(
        absl::StrCat(server.address, " accepted the connection but did not answer in time; check ",
                     "that `opjudge serve` listens on that port and is not stopped"));
  }
  if (const auto error = static_cast<int>(SSL_get_verify_result(ssl)); error != X509_V_OK) {
    return ExplainServerCertificate(server, error);
  }
  if (SSL_get0_peer_certificate(ssl) != nullptr) return ExplainRejection(client, server, outcome);
  if (outcome == Outcome::kClosed) {
    return absl::UnavailableError(absl::StrCat(server.address,
                                               " hung up before the TLS handshake; check that ",
                                               "`opjudge serve` listens on that port"));
  }
  if (ERR_GET_REASON(ERR_peek_error()) >= SSL_AD_REASON_OFFSET) {
    return Stranger(server, absl::StrCat("refused the TLS handshake (", TakeOpenSslError(), ")"));
  }
  return Stranger(server, "does not speak TLS");
}

}  // namespace

absl::Status DiagnoseConnection(const std::string& address, const TlsIdentity& client,
                                absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  ABSL_ASSIGN_OR_RETURN(const Endpoint server, ParseEndpoint(address));
  const Session session = CreateSession(client, server.host);
  if (session == nullptr) {
    return absl::UnauthenticatedError(
        absl::StrCat("cannot use the client certificate: ", TakeOpenSslError(),
                     "; get a new one with `opjudge certs issue NAME`"));
  }
  ABSL_ASSIGN_OR_RETURN(const FileDescriptor socket, ConnectTcp(server, deadline));

  SSL* ssl = session.get();
  Outcome outcome = Exchange(ssl, socket.get(), deadline, [&] { return SSL_connect(ssl); });
  if (outcome == Outcome::kDone) {
    const unsigned char* protocol = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(ssl, &protocol, &size);
    if (size == 0) return Stranger(server, "speaks TLS but not gRPC");
    // In TLS 1.3 the client is done before the server has checked its certificate.
    SSL_write(ssl, kGreeting.data(), static_cast<int>(kGreeting.size()));
    char answer = 0;
    outcome = Exchange(ssl, socket.get(), deadline, [&] { return SSL_read(ssl, &answer, 1); });
  }
  absl::Status status =
      outcome == Outcome::kDone ? absl::OkStatus() : ExplainFailure(ssl, client, server, outcome);
  ERR_clear_error();
  return status;
}

}  // namespace opjudge
