#include "cli/environment.h"

#include <array>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "cli/child.h"
#include "cli/installation.h"
#include "cli/shell.h"
#include "cli/variables.h"
#include "server/service/worker_environment.h"

namespace opjudge {
namespace {

std::filesystem::path Package() { return ProgramFolder().parent_path(); }

bool IsFromWheel() { return std::filesystem::exists(Package() / "lib/worker"); }

std::string LastLineOf(const std::vector<std::string>& command) {
  FILE* pipe = popen(ShellCommand(command).c_str(), "re");  // NOLINT(*-command-processor)
  if (pipe == nullptr) return "";
  std::string output;
  std::array<char, BUFSIZ> part{};
  while (std::fgets(part.data(), part.size(), pipe) != nullptr) output += part.data();
  pclose(pipe);
  return output.substr(output.rfind('\n') + 1);
}

}  // namespace

absl::StatusOr<std::string> FindPython() {
  if (const std::string own(Variable("OPJUDGE_PYTHON")); !own.empty()) {
    if (absl::StatusOr<std::string> program = FindProgram(own); program.ok()) return program;
    return absl::NotFoundError(
        absl::StrCat("cannot run ", own, "; set OPJUDGE_PYTHON to a Python with PyTorch"));
  }
  const std::filesystem::path version = Package().parent_path().parent_path();
  std::vector<std::string> names = {"python", "python3"};
  if (version.filename().native().starts_with("python")) {
    names.insert(names.begin(), version.parent_path().parent_path() / "bin" / version.filename());
  }
  for (const std::string& name : names) {
    if (absl::StatusOr<std::string> program = FindProgram(name); program.ok()) return program;
  }
  return absl::NotFoundError("found no Python; put python3 on PATH");
}

absl::Status FindPytorch() {
  if (!IsFromWheel()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::string python, FindPython());
  const std::string line = LastLineOf({python, Package() / "_pytorch.py"});
  std::string_view answer = line;
  if (absl::ConsumePrefix(&answer, "error ")) return absl::FailedPreconditionError(answer);
  if (!absl::ConsumePrefix(&answer, "ok ")) {
    return absl::FailedPreconditionError(
        absl::StrCat(python, " did not say where its PyTorch is; check that it can import torch"));
  }
  SetLibtorchPath(answer);
  return absl::OkStatus();
}

}  // namespace opjudge
