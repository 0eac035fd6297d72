#include "server/service/worker_environment.h"

#include <unistd.h>

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace opjudge {
namespace {

constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";

// Not in our own environment, which the user's command inherits.
constinit absl::Mutex libtorch_mutex(absl::kConstInit);
absl::NoDestructor<std::string> libtorch_path;

}  // namespace

void SetLibtorchPath(std::string_view folders) {
  const absl::MutexLock lock(libtorch_mutex);
  *libtorch_path = folders;
}

std::vector<std::string> WorkerEnvironment() {
  static constexpr std::string_view kKept[] = {
      "ASAN_OPTIONS=", "ATEN_", "CUDA_", "DNNL_",   "GLIBC_TUNABLES=", "GOMP_",    "KMP_",
      "LD_",           "MKL_",  "OMP_",  "ONEDNN_", "UBSAN_OPTIONS=",  "OPENBLAS_"};
  const absl::MutexLock lock(libtorch_mutex);
  std::string libraries = *libtorch_path;
  // OpenMP would complain that it cannot leave a file in /dev/shm.
  std::vector<std::string> variables = {"KMP_WARNINGS=0"};
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (variable.starts_with(kLibraryPath)) {
      // An empty entry would stand for the working folder.
      const std::string_view own = variable.substr(kLibraryPath.size());
      absl::StrAppend(&libraries, libraries.empty() || own.empty() ? "" : ":", own);
    } else if (std::ranges::any_of(kKept, [&](auto kept) { return variable.starts_with(kept); })) {
      variables.emplace_back(variable);
    }
  }
  if (!libraries.empty()) variables.push_back(absl::StrCat(kLibraryPath, libraries));
  return variables;
}

}  // namespace opjudge
