#include "common/tls/identity.h"

#include <filesystem>
#include <fstream>

#include "common/tls/authority.h"
#include "common/tls/pem.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "openssl/x509v3.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class IdentityTest : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(folder_); }

  void Init() { ASSERT_EQ(InitTlsFolder(folder_, {"judge.test", "::1"}), absl::OkStatus()); }
  std::string ClientError() const {
    return std::string(LoadTlsIdentity(folder_, TlsRole::kClient).status().message());
  }

  const fs::path folder_ = fs::path(testing::TempDir()) / "tls";
};

TEST_F(IdentityTest, EachCertificateServesItsRoleAlone) {
  Init();
  for (const TlsRole role : {TlsRole::kServer, TlsRole::kClient}) {
    const auto chain = ParseCertificates(LoadTlsIdentity(folder_, role).value().certificate);
    X509* leaf = chain.at(0).get();
    EXPECT_EQ(X509_check_ca(leaf), 0);
    EXPECT_EQ(X509_check_purpose(leaf, X509_PURPOSE_SSL_SERVER, 0), role == TlsRole::kServer);
    EXPECT_EQ(X509_check_purpose(leaf, X509_PURPOSE_SSL_CLIENT, 0), role == TlsRole::kClient);
    EXPECT_EQ(X509_check_host(leaf, "judge.test", 0, 0, nullptr), role == TlsRole::kServer);
    EXPECT_EQ(X509_check_ip_asc(leaf, "::1", 0), role == TlsRole::kServer);
  }
}

TEST_F(IdentityTest, KeysAreForTheirOwnerAlone) {
  Init();
  for (const char* key : {"ca.key", "server.key", "client.key"}) {
    EXPECT_EQ(fs::status(folder_ / key).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(IdentityTest, InitOverwritesNothingAndLeavesNothing) {
  fs::create_directory(folder_);
  std::ofstream(folder_ / "client.key") << "mine";
  EXPECT_TRUE(absl::IsAlreadyExists(InitTlsFolder(folder_, {"localhost"})));
  EXPECT_EQ(fs::file_size(folder_ / "client.key"), 4);
  EXPECT_FALSE(fs::exists(folder_ / "ca.key"));
}

TEST_F(IdentityTest, InitRefusesWhatIsNoHost) {
  for (const char* host : {"", "judge:7000", "a,DNS:b", "a..b", "two words"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(InitTlsFolder(folder_, {host}))) << host;
  }
}

TEST_F(IdentityTest, NamesWhatIsMissing) {
  EXPECT_THAT(ClientError(), HasSubstr("no certificate folder"));
  Init();
  fs::remove(folder_ / "client.key");
  EXPECT_THAT(ClientError(), HasSubstr("client.key: No such file"));
}

TEST_F(IdentityTest, NamesTheDamagedFile) {
  Init();
  for (const std::string name : {"client.key", "client.crt", "ca.crt"}) {
    fs::resize_file(folder_ / name, 100);
    EXPECT_THAT(ClientError(), HasSubstr(name + " is not a"));
  }
}

TEST_F(IdentityTest, RefusesTheKeyOfAnotherCertificate) {
  Init();
  fs::rename(folder_ / "server.key", folder_ / "client.key");
  EXPECT_THAT(ClientError(), HasSubstr("is not the key of"));
}

TEST_F(IdentityTest, RefusesAnExpiredCertificate) {
  const auto expired = Authority::Create()->Issue({.not_after = absl::Now() - absl::Minutes(1)});
  ASSERT_EQ(WriteTlsIdentity(folder_, TlsRole::kClient, expired.value()), absl::OkStatus());
  EXPECT_THAT(ClientError(), HasSubstr("client.crt expired on"));
}

}  // namespace
}  // namespace opjudge
