#include "cli/offline/repro.h"

#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/installation.h"
#include "cli/offline/out_file.h"
#include "cli/shell.h"
#include "common/text.h"
#include "server/repro/safetensors.h"
#include "server/repro/script.h"

namespace opjudge {
namespace {

namespace fs = std::filesystem;

// The user may have a script of that name. One that begins as ours does is an earlier reproducer.
absl::Status CheckReplaceable(const fs::path& path, std::string_view script) {
  std::string first_line;
  if (!std::getline(std::ifstream(path), first_line) || script.starts_with(first_line + "\n")) {
    return absl::OkStatus();
  }
  return absl::AlreadyExistsError(
      absl::StrCat(path.native(), " exists and is no reproducer; choose another --out"));
}

}  // namespace

absl::Status WriteReproducer(const ReproOptions& options, std::ostream& standard_output) {
  const fs::path folder = options.folder;
  const fs::path script_path = folder / "repro.py";
  ABSL_ASSIGN_OR_RETURN(const auto archive, OpenArchive(options.source));
  v1::Evidence evidence;
  std::string data;
  ABSL_RETURN_IF_ERROR(archive->ReadEvidence(options.call, evidence, [&](std::string_view piece) {
    data += piece;
    return absl::OkStatus();
  }));
  ABSL_ASSIGN_OR_RETURN(const Script script,
                        WriteScript(evidence, options.call, AssetFolder() / "repro.py.in"));

  ABSL_RETURN_IF_ERROR(CheckReplaceable(script_path, script.text));
  ABSL_RETURN_IF_ERROR(MakeOutFolder(folder));
  ABSL_RETURN_IF_ERROR(WriteOutFile(folder / "tensors.safetensors", [&](std::ostream& out) {
    return WriteSafetensors(evidence, script.array_names, data, out);
  }));
  ABSL_RETURN_IF_ERROR(WriteOutFile(script_path, [&](std::ostream& out) {
    out << script.text;
    return absl::OkStatus();
  }));
  standard_output << "Wrote a reproducer of " << Printable(evidence.call().origin().op())
                  << ", with the call's tensors. To run it: "
                  << Printable(ShellCommand(std::vector<std::string>{"python", script_path}))
                  << '\n';
  return absl::OkStatus();
}

}  // namespace opjudge
