#include "common/tls/passphrase.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/file_descriptor.h"
#include "common/tls/files.h"
#include "openssl/err.h"
#include "openssl/pem.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> ReadFirstLine(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  ABSL_ASSIGN_OR_RETURN(const std::string text,
                        ReadDescriptor(file.get(), path, "check --passphrase-file"));
  const std::string_view line = absl::StripPrefix(text, "\xEF\xBB\xBF");
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError(absl::StrCat(path, " is in UTF-16; save it as UTF-8"));
  }
  return std::string(line.substr(0, line.find_first_of("\r\n")));
}

// A shell passes `<(command)` and `3<file` as open descriptors, which every child would inherit.
void KeepFromChildren(std::string_view path) {
  if (!absl::ConsumePrefix(&path, "/dev/fd/") && !absl::ConsumePrefix(&path, "/proc/self/fd/")) {
    return;
  }
  if (int file = 0; absl::SimpleAtoi(path, &file) && file > STDERR_FILENO) {
    fcntl(file, F_SETFD, FD_CLOEXEC);
  }
}

absl::Status Needed(const fs::path& key) {
  return absl::FailedPreconditionError(
      absl::StrCat(key.string(), " is encrypted, and its passphrase cannot be asked for here; ",
                   "give --passphrase-file FILE, or start from a terminal"));
}

absl::StatusOr<std::string> Ask(const fs::path& key) {
  // Without a terminal OpenSSL would read standard input, which is the user's command's.
  if (!FileDescriptor(open("/dev/tty", O_RDWR | O_CLOEXEC)).valid()) return Needed(key);
  // OpenSSL handles these while it asks, and puts the echo back. The caller may have blocked them.
  sigset_t ending;
  sigset_t before;
  sigemptyset(&ending);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&ending, number);
  pthread_sigmask(SIG_UNBLOCK, &ending, &before);
  std::array<char, PEM_BUFSIZE> typed{};
  const std::string prompt = absl::StrCat("Passphrase for ", key.string(), ": ");
  const int result = EVP_read_pw_string(typed.data(), typed.size() - 1, prompt.c_str(), 0);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  ERR_clear_error();
  if (result == 0) return typed.data();
  return absl::CancelledError(absl::StrCat("no passphrase was typed for ", key.string(),
                                           "; type it, or give --passphrase-file FILE"));
}

}  // namespace

absl::StatusOr<Passphrase> Passphrase::From(const std::string& file) {
  Passphrase passphrase;
  passphrase.file_ = file;
  passphrase.may_ask_ = file.empty();
  if (!file.empty()) {
    ABSL_ASSIGN_OR_RETURN(passphrase.secret_, ReadFirstLine(file));
    KeepFromChildren(file);
  }
  return passphrase;
}

absl::StatusOr<PrivateKey> Passphrase::Unlock(std::string_view pem, const fs::path& path) {
  const bool may_ask = std::exchange(may_ask_, false);
  if (!IsEncrypted(pem)) {
    if (PrivateKey key = ParsePrivateKey(pem)) return key;
    return absl::InvalidArgumentError(
        absl::StrCat(path.string(),
                     " is not a private key in PEM format; copy it again from where it was made"));
  }
  if (may_ask) {
    ABSL_ASSIGN_OR_RETURN(secret_, Ask(path));
  }
  // A renewed key may have come with a new passphrase. A pipe can be read only once.
  if (std::error_code ignored; fs::is_regular_file(file_, ignored)) {
    if (absl::StatusOr<std::string> line = ReadFirstLine(file_); line.ok()) secret_ = *line;
  }
  if (!secret_) return Needed(path);
  if (PrivateKey key = ParsePrivateKey(pem, *secret_)) return key;
  return absl::InvalidArgumentError(absl::StrCat(
      "the passphrase does not open ", path.string(), "; ",
      file_.empty() ? "start again and type the right one" : "check the first line of ", file_));
}

}  // namespace opjudge
