#include "common/database_url.h"

#include <random>
#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace opjudge {
namespace {

TEST(WithoutPasswordsTest, LeavesAUrlThatNamesTheSameDatabase) {
  EXPECT_EQ(WithoutPasswords("postgresql://u:pw@db.test:5/d"), "postgresql://u@db.test:5/d");
  EXPECT_EQ(WithoutPasswords("postgres://db.test:5/d?password=a&port=1&sslpassword=c"),
            "postgres://db.test:5/d?port=1");
  EXPECT_EQ(WithoutPasswords("postgres://db.test/d?pass%77ord=a"), "postgres://db.test/d");
  EXPECT_EQ(WithoutPasswords("postgres://db.test:5/d?password=a@b"), "postgres://db.test");
  EXPECT_EQ(WithoutPasswords("--db=postgres://u:a@h and PostgreSQL+x://v:b@h too"),
            "--db=postgres://u@h and PostgreSQL+x://v@h too");
}

TEST(WithoutPasswordsTest, LeavesOtherTextAlone) {
  for (const char* text : {"", "://", "a:b@c", "postgres https://a.test:1/b@c", "postgres://",
                           "postgresql://u@[::1]:5,db.test:6/d?sslmode=verify-full"}) {
    EXPECT_EQ(WithoutPasswords(text), text);
  }
}

TEST(WithoutPasswordsTest, NoPartOfAnUnescapedPasswordStays) {
  constexpr std::string_view kCharacters = "XXX:@/?&=%#'";
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string password(random() % 9, ' ');
    for (char& character : password) character = kCharacters[random() % kCharacters.size()];
    const std::string url = "postgresql://u:" + password + "@db.test/d";
    ASSERT_THAT(WithoutPasswords(url), testing::Not(testing::HasSubstr("X"))) << url;
  }
}

}  // namespace
}  // namespace opjudge
