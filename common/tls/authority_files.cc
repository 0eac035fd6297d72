// The part of authority.h that writes folders.
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/file_descriptor.h"
#include "common/tls/authority.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

struct File {
  std::string name;
  std::string_view text;
};

absl::Status CannotWrite(const fs::path& path, int error) {
  return absl::Status(
      absl::ErrnoToStatusCode(error),
      absl::StrCat("cannot write ", path.string(), ": ", std::generic_category().message(error),
                   "; choose a folder that this user can write to"));
}

bool WriteAll(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t size = write(file, text.data(), text.size());
    if (size < 0) return false;
    text.remove_prefix(size);
  }
  return fsync(file) == 0;
}

absl::Status WriteNewFiles(const fs::path& folder, const std::vector<File>& files) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return CannotWrite(folder, error.value());

  std::vector<fs::path> created;
  absl::Cleanup undo = [&] {
    for (const fs::path& path : created) unlink(path.c_str());
  };
  for (const auto& [name, text] : files) {
    const fs::path path = folder / name;
    const mode_t mode = name.ends_with(".key") ? 0600 : 0644;
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file.valid() && errno == EEXIST) {
      return absl::AlreadyExistsError(absl::StrCat(
          path.string(), " already exists; choose a new folder, or remove the old certificates"));
    }
    if (!file.valid()) return CannotWrite(path, errno);
    created.push_back(path);
    if (!WriteAll(file.get(), text)) return CannotWrite(path, errno);
  }
  std::move(undo).Cancel();
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteTlsIdentity(const fs::path& folder, TlsRole role, const TlsIdentity& identity) {
  return WriteNewFiles(folder, {{"ca.crt", identity.authority},
                                {absl::StrCat(RoleName(role), ".crt"), identity.certificate},
                                {absl::StrCat(RoleName(role), ".key"), identity.key}});
}

absl::Status InitTlsFolder(const fs::path& folder, const std::vector<std::string>& hosts) {
  ABSL_ASSIGN_OR_RETURN(const Authority authority, Authority::Create());
  ABSL_ASSIGN_OR_RETURN(const TlsIdentity server,
                        authority.Issue({.role = TlsRole::kServer, .hosts = hosts}));
  ABSL_ASSIGN_OR_RETURN(const TlsIdentity client, authority.Issue({.role = TlsRole::kClient}));
  return WriteNewFiles(folder, {{"ca.crt", authority.certificate()},
                                {"ca.key", authority.key()},
                                {"server.crt", server.certificate},
                                {"server.key", server.key},
                                {"client.crt", client.certificate},
                                {"client.key", client.key}});
}

}  // namespace opjudge
