#include "common/tls/diagnose.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>
#include <thread>

#include "absl/strings/str_cat.h"
#include "common/file_descriptor.h"
#include "common/tls/authority.h"
#include "gmock/gmock.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

using ::testing::HasSubstr;

class DiagnoseTest : public testing::Test {
 protected:
  void Serve(const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    grpc::ServerBuilder builder;
    int port = 0;
    builder.AddListeningPort("127.0.0.1:0", credentials, &port);
    builder.RegisterCallbackGenericService(&service_);
    server_ = builder.BuildAndStart();
    address_ = absl::StrCat("127.0.0.1:", port);
  }

  void ServeTls(const CertificateRequest& request) {
    const TlsIdentity identity = authority_.Issue(request).value();
    grpc::SslServerCredentialsOptions options(
        GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
    options.pem_root_certs = identity.authority;
    options.pem_key_cert_pairs = {{identity.key, identity.certificate}};
    Serve(grpc::SslServerCredentials(options));
  }

  void ServeTls() { ServeTls({.role = TlsRole::kServer, .hosts = {"127.0.0.1"}}); }

  // Takes a port, on which nothing listens yet.
  FileDescriptor Bind() {
    FileDescriptor tcp(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in local{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof local;
    EXPECT_EQ(bind(tcp.get(), reinterpret_cast<sockaddr*>(&local), size), 0);
    EXPECT_EQ(getsockname(tcp.get(), reinterpret_cast<sockaddr*>(&local), &size), 0);
    address_ = absl::StrCat("127.0.0.1:", ntohs(local.sin_port));
    return tcp;
  }

  std::string Diagnosis(absl::Duration timeout = absl::Seconds(20)) const {
    return DiagnoseConnection(address_, client_, timeout).ToString();
  }

  const Authority authority_ = Authority::Create().value();
  TlsIdentity client_ = authority_.Issue({}).value();
  std::string address_;
  grpc::CallbackGenericService service_;
  std::unique_ptr<grpc::Server> server_;
};

TEST_F(DiagnoseTest, NothingWrong) {
  ServeTls();
  EXPECT_EQ(Diagnosis(), "OK");
}

TEST_F(DiagnoseTest, BadAddress) {
  for (const char* address : {"", "judge", ":1", "judge:0", "judge:65536", "::1", "https://a:1"}) {
    address_ = address;
    EXPECT_THAT(Diagnosis(), HasSubstr("HOST:PORT")) << address;
  }
}

TEST_F(DiagnoseTest, UnknownHost) {
  // The label is too long for DNS, so no query leaves the machine.
  address_ = std::string(70, 'x') + ".invalid:1";
  EXPECT_THAT(Diagnosis(), HasSubstr("cannot find the host"));
}

TEST_F(DiagnoseTest, Refused) {
  const FileDescriptor port = Bind();
  EXPECT_THAT(Diagnosis(), HasSubstr("refused the connection"));
}

TEST_F(DiagnoseTest, Silent) {
  const FileDescriptor port = Bind();
  ASSERT_EQ(listen(port.get(), 1), 0);
  EXPECT_THAT(Diagnosis(absl::Milliseconds(100)), HasSubstr("DEADLINE_EXCEEDED"));
}

TEST_F(DiagnoseTest, HangsUp) {
  const FileDescriptor port = Bind();
  ASSERT_EQ(listen(port.get(), 1), 0);
  const std::jthread server([&] { close(accept(port.get(), nullptr, nullptr)); });
  EXPECT_THAT(Diagnosis(), HasSubstr("hung up before"));
}

TEST_F(DiagnoseTest, NotTls) {
  Serve(grpc::InsecureServerCredentials());
  EXPECT_THAT(Diagnosis(), testing::AnyOf(HasSubstr("does not speak TLS"), HasSubstr("hung up")));
}

TEST_F(DiagnoseTest, ForeignServer) {
  ServeTls();
  client_ = Authority::Create()->Issue({}).value();
  EXPECT_THAT(Diagnosis(), HasSubstr(address_ + " is not from the authority"));
}

TEST_F(DiagnoseTest, ExpiredServer) {
  ServeTls({.role = TlsRole::kServer,
            .hosts = {"127.0.0.1"},
            .not_after = absl::Now() - absl::Minutes(1)});
  EXPECT_THAT(Diagnosis(), HasSubstr(address_ + " has expired"));
}

TEST_F(DiagnoseTest, WrongHost) {
  ServeTls({.role = TlsRole::kServer, .hosts = {"judge.test"}});
  EXPECT_THAT(Diagnosis(), HasSubstr("is not for the host 127.0.0.1"));
}

TEST_F(DiagnoseTest, ForeignClient) {
  ServeTls();
  client_ = Authority::Create()->Issue({}).value();
  client_.authority = authority_.certificate();
  EXPECT_THAT(Diagnosis(), HasSubstr("client certificate, which is not from the authority"));
}

TEST_F(DiagnoseTest, ExpiredClient) {
  ServeTls();
  client_ = authority_.Issue({.not_after = absl::Now() - absl::Minutes(1)}).value();
  EXPECT_THAT(Diagnosis(), HasSubstr("client certificate, which has expired"));
}

TEST_F(DiagnoseTest, ClientWithoutCertificate) {
  ServeTls();
  client_ = {.authority = authority_.certificate()};
  EXPECT_THAT(Diagnosis(), HasSubstr("there is none"));
}

}  // namespace
}  // namespace opjudge
