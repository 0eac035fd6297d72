#include "cli/messages.h"

#include <cstdio>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "common/database_url.h"
#include "common/text.h"

namespace opjudge {

std::string OneLine(std::string_view text) {
  return absl::StrReplaceAll(WithoutPasswords(absl::StripAsciiWhitespace(text)),
                             {{"\n", " "}, {"\r", " "}});
}

void Say(std::string_view text) {
  std::fprintf(stderr, "opjudge: %s\n", Printable(OneLine(text)).c_str());
}

int Fail(const absl::Status& error) {
  Say(error.message());
  return kExitMisusedOrIncomplete;
}

}  // namespace opjudge
