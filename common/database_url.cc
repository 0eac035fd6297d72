#include "common/database_url.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

// Of "postgresql+psycopg2" and the like, which other tools take.
constexpr size_t kMaxSchemeBytes = 32;

bool IsSecret(std::string_view parameter) {
  // A name with an escape could spell any of the others.
  constexpr std::array kParts = {"password", "secret", "scram_", "%"};
  const std::string name = absl::AsciiStrToLower(parameter.substr(0, parameter.find('=')));
  return std::ranges::any_of(kParts, [&](auto part) { return name.contains(part); });
}

// Of what follows "://".
std::string WithoutSecrets(std::string_view url) {
  std::string rest(url);
  // Up to the last @, since a password may hold any character that its user did not escape.
  const size_t colon = rest.find(':');
  const size_t at = rest.rfind('@');
  if (at != rest.npos && colon < at) {
    // That @ may be in the middle of a parameter's secret, too.
    if (rest.find('=', rest.find('?')) < at) return rest.substr(0, rest.find_first_of(":?"));
    rest.erase(colon, at - colon);
  }
  const size_t query = rest.find('?');
  if (query == rest.npos) return rest;
  std::vector<std::string> parameters = absl::StrSplit(rest.substr(query + 1), '&');
  std::erase_if(parameters, IsSecret);
  return absl::StrCat(rest.substr(0, query), parameters.empty() ? "" : "?",
                      absl::StrJoin(parameters, "&"));
}

}  // namespace

bool IsDatabaseUrl(std::string_view database) {
  return database.starts_with("postgresql://") || database.starts_with("postgres://");
}

std::string WithoutPasswords(std::string_view text) {
  constexpr std::string_view kMark = "://";
  std::string clean;
  for (size_t mark = text.find(kMark); mark != text.npos; mark = text.find(kMark)) {
    const std::string_view scheme =
        text.substr(0, mark).substr(mark - std::min(mark, kMaxSchemeBytes));
    clean += text.substr(0, mark + kMark.size());
    text.remove_prefix(mark + kMark.size());
    if (!absl::StrContainsIgnoreCase(scheme.substr(scheme.rfind(' ') + 1), "postgres")) continue;
    const std::string_view url = text.substr(0, text.find_first_of(" \t\r\n"));
    clean += WithoutSecrets(url);
    text.remove_prefix(url.size());
  }
  return clean += text;
}

}  // namespace opjudge
