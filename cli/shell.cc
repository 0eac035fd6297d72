#include "cli/shell.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "common/database_url.h"

namespace opjudge {

std::string ShellCommand(std::span<const std::string> words) {
  return absl::StrJoin(words, " ", [](std::string* out, std::string_view given) {
    // Commands are shown and stored.
    const std::string word = WithoutPasswords(given);
    if (!word.empty() && word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}#~!") == word.npos) {
      absl::StrAppend(out, word);
    } else {
      absl::StrAppend(out, "'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
    }
  });
}

}  // namespace opjudge
