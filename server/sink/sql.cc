#include "server/sink/sql.h"

#include "absl/strings/str_cat.h"

namespace opjudge::sql {

absl::Status DamagedDatabase(std::string_view name) {
  return absl::DataLossError(
      absl::StrCat("the database ", name, " is damaged; restore it, or choose another --db"));
}

absl::Status NewerSchema(std::string_view name, int64_t version, int64_t known) {
  return absl::FailedPreconditionError(absl::StrCat("a newer opjudge wrote the database ", name,
                                                    " (schema ", version, ", not ", known,
                                                    "); upgrade opjudge, or choose another --db"));
}

}  // namespace opjudge::sql
