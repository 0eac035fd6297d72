#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "common/tls/authority_folder.h"
#include "common/tls/chain.h"
#include "common/tls/files.h"
#include "common/tls/revocations.h"
#include "common/tls/tls_folder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class RevocationTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(InitTlsFolder(tls_, {"localhost"}), absl::OkStatus()); }
  void TearDown() override { fs::remove_all(root_); }

  static std::string Read(const fs::path& path) { return ReadTlsFileIfAny(path).value(); }
  AuthorityFolder Folder() const { return AuthorityFolder::Open({.folder = tls_}).value(); }
  std::vector<Certificate> Roots() const { return ParseCertificates(Read(tls_ / "ca.crt")); }

  Certificate Issue(const std::string& name) const {
    EXPECT_EQ(Folder().Issue({.name = name}, root_ / name).status(), absl::OkStatus());
    return std::move(ParseCertificates(Read(root_ / name / "client.crt")).at(0));
  }

  const fs::path root_ = fs::path(testing::TempDir()) / "revocation";
  const fs::path tls_ = root_ / "tls";
};

TEST_F(RevocationTest, TheListAlwaysHoldsExactlyWhatWasRevoked) {
  struct Made {
    std::string name;
    Certificate certificate;
    bool revoked = false;
  };
  std::vector<Made> all;
  std::mt19937 random(1);
  for (int step = 0; step < 60; ++step) {
    const std::string name(1, static_cast<char>('a' + random() % 4));
    if (random() % 3 != 0) {
      Certificate fresh = Issue(name);
      for (const Made& made : all) {
        const bool same_key =
            EVP_PKEY_eq(X509_get0_pubkey(fresh.get()), X509_get0_pubkey(made.certificate.get()));
        EXPECT_EQ(same_key, made.name == name && !made.revoked) << step;
      }
      all.push_back({name, std::move(fresh)});
      continue;
    }
    int count = 0;
    for (Made& made : all) {
      made.revoked |= made.name == name;
      count += made.name == name;
    }
    if (random() % 2 == 0) fs::remove(tls_ / kCrlFile);
    ASSERT_EQ(Folder().Revoke(name).value_or(0), count);
    if (count == 0) continue;
    Revocations listed;
    ASSERT_EQ(listed.Add(Read(tls_ / kCrlFile), kCrlFile, Roots()), absl::OkStatus());
    const Revocations restored = Revocations::FromText(listed.ToText(), "revoked").value();
    for (const Made& made : all) {
      EXPECT_EQ(restored.Contains(*made.certificate, *Roots()[0]), made.revoked) << step;
    }
  }
}

TEST_F(RevocationTest, ADamagedListIsRefusedOrMeansTheSame) {
  const Certificate alice = Issue("alice");
  ASSERT_EQ(Folder().Revoke("alice").value(), 1);
  const std::string whole = Read(tls_ / kCrlFile);
  const std::vector<Certificate> roots = Roots();
  std::mt19937 random(2);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ (1U << (random() % 7)));
    for (const std::string& text : {whole.substr(0, at), flipped}) {
      Revocations listed;
      const bool taken = listed.Add(text, kCrlFile, roots).ok();
      EXPECT_EQ(listed.size(), taken ? 1 : 0) << text;
      EXPECT_EQ(listed.Contains(*alice, *roots[0]), taken) << text;
    }
  }
}

TEST_F(RevocationTest, AnAuthorityRevokesOnlyItsOwn) {
  std::vector<Certificate> victims;
  victims.push_back(Issue("alice"));
  const Authority other = Authority::Create().value();
  const std::string list = other.Revoke(victims, "").value();
  Revocations listed;
  EXPECT_THAT(listed.Add(list, kCrlFile, Roots()).message(), HasSubstr("not signed by"));
  ASSERT_TRUE(listed.Add(list, kCrlFile, ParseCertificates(other.certificate())).ok());
  EXPECT_FALSE(listed.Contains(*victims[0], *Roots()[0]));
}

TEST_F(RevocationTest, ANameHasOneReading) {
  using namespace std::string_literals;
  const auto name_of = [](const std::vector<std::string>& common_names) {
    const Certificate certificate(X509_new());
    for (const std::string& name : common_names) {
      X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate.get()), NID_commonName,
                                 V_ASN1_UTF8STRING,
                                 reinterpret_cast<const unsigned char*>(name.data()),
                                 static_cast<int>(name.size()), -1, 0);
    }
    return CertificateName(*certificate).value_or("refused");
  };
  EXPECT_EQ(name_of({"équipe 7"}), "équipe 7");
  EXPECT_EQ(name_of({"alice", "bob"}), "refused");
  EXPECT_EQ(name_of({}), "refused");
  for (const std::string& name :
       {"alice\0x"s, "a\nb"s, "a\u009B"s, "\xFF"s, std::string(257, 'a')}) {
    EXPECT_EQ(name_of({name}), "refused") << name;
  }
}

TEST_F(RevocationTest, AFolderKeepsItsLastGoodIdentity) {
  TlsFolder folder = TlsFolder::Open({.folder = tls_}, TlsRole::kClient).value();
  const TlsIdentity first = folder.identity();
  const std::string second_root = Authority::Create()->certificate();
  const std::map<std::string, std::string> damage = {
      {"ca.crt", first.authority + second_root.substr(0, 200)},
      {"client.crt", Read(tls_ / "server.crt")},
      {"client.key", ""}};
  for (const auto& [file, text] : damage) {
    const std::string good = Read(tls_ / file);
    ASSERT_TRUE(ReplaceFile(tls_ / file, text).ok());
    EXPECT_THAT(folder.Reload().status().message(), HasSubstr(file));
    EXPECT_EQ(folder.identity().authority, first.authority);
    EXPECT_EQ(folder.identity().certificate, first.certificate);
    ASSERT_TRUE(ReplaceFile(tls_ / file, good).ok());
    EXPECT_FALSE(folder.Reload().value());
  }
  const std::string from_windows =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(first.authority + "\n" + second_root, {{"\n", "\r\n"}});
  ASSERT_TRUE(ReplaceFile(tls_ / "ca.crt", from_windows).ok());
  EXPECT_TRUE(folder.Reload().value());
  EXPECT_EQ(ParseCertificates(folder.identity().authority).size(), 2);
}

}  // namespace
}  // namespace opjudge
