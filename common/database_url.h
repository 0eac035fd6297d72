#pragma once

#include <string>
#include <string_view>

namespace opjudge {

// Whether this value of --db names a PostgreSQL database rather than a file.
bool IsDatabaseUrl(std::string_view database);

// Takes the secrets out of each PostgreSQL URL in the text, even a malformed one. What is left of a
// valid URL still names its database.
std::string WithoutPasswords(std::string_view text);

}  // namespace opjudge
