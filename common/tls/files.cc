#include "common/tls/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/file_descriptor.h"
#include "common/write_all.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

absl::Status CannotRead(const fs::path& path, int error, std::string_view cure) {
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot read ", path.string(), ": ", std::generic_category().message(error),
                       "; ",
                       error == EACCES   ? "make this user its owner"
                       : error == EMFILE ? "raise the limit on open files"
                                         : cure)};
}

mode_t ModeFor(const fs::path& path) { return path.extension() == ".key" ? 0600 : 0644; }

absl::StatusOr<fs::path> CreateFolderOf(const fs::path& path) {
  fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return CannotWrite(folder, error.value());
  return folder;
}

bool WriteDurably(int file, std::string_view text) {
  return WriteAll(file, text) && fsync(file) == 0;
}

}  // namespace

absl::StatusOr<std::string> ReadDescriptor(int file, const fs::path& path, std::string_view cure) {
  if (file < 0) return CannotRead(path, errno, cure);
  std::string text;
  std::array<char, 16384> buffer{};
  while (text.size() <= kMaxTlsFileBytes) {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file, buffer.data(), buffer.size()));
    if (size == 0) return text;
    if (size < 0) return CannotRead(path, errno, cure);
    text.append(buffer.data(), size);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " is larger than ", kMaxTlsFileBytes >> 20, " MiB; ", cure));
}

absl::StatusOr<std::string> ReadTlsFile(const fs::path& path, std::string_view cure) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  return ReadDescriptor(file.get(), path, cure);
}

absl::StatusOr<std::string> ReadTlsFileIfAny(const fs::path& path) {
  absl::StatusOr<std::string> text = ReadTlsFile(path, "check that it is the right file");
  if (absl::IsNotFound(text.status())) return "";
  return text;
}

absl::Status CannotWrite(const fs::path& path, int error) {
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot write ", path.string(), ": ", std::generic_category().message(error),
                       "; choose a folder that this user can write to")};
}

absl::Status WriteNewFiles(const std::vector<NewFile>& files) {
  std::vector<fs::path> created;
  absl::Cleanup undo = [&] {
    for (const fs::path& path : created) unlink(path.c_str());
  };
  for (const auto& [path, text] : files) {
    ABSL_RETURN_IF_ERROR(CreateFolderOf(path).status());
    const FileDescriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ModeFor(path)));
    if (!file.valid() && errno == EEXIST) {
      return absl::AlreadyExistsError(absl::StrCat(
          path.string(), " already exists; choose a new folder, or remove the old certificates"));
    }
    if (!file.valid()) return CannotWrite(path, errno);
    created.push_back(path);
    if (!WriteDurably(file.get(), text)) return CannotWrite(path, errno);
  }
  std::move(undo).Cancel();
  return absl::OkStatus();
}

absl::Status ReplaceFile(const fs::path& path, std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const fs::path folder, CreateFolderOf(path));
  std::string draft = folder / ".draft-XXXXXX";
  const FileDescriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file.valid()) return CannotWrite(path, errno);
  // Whatever the umask, as the server that must read a CRL may run as another user.
  if (fchmod(file.get(), ModeFor(path)) != 0 || !WriteDurably(file.get(), text) ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    const int error = errno;
    unlink(draft.c_str());
    return CannotWrite(path, error);
  }
  fsync(FileDescriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
  return absl::OkStatus();
}

}  // namespace opjudge
