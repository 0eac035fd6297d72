#include "cli/selection_flags.h"

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"

namespace opjudge {

void AddSelectionFlags(CLI::App& command, std::string& selection) {
  constexpr char kGroup[] = "Choosing what to check";
  const auto add = [&](const std::string& name, const char* value, const char* help) {
    command.add_option("--" + name)
        ->description(help)
        ->type_name(value)
        ->group(kGroup)
        ->take_all()
        ->each([name, &selection](const std::string& text) {
          absl::StrAppend(&selection, name, "=", text, "\n");
        });
  };
  add("steps", "LIST", "Only these steps, such as 0,10-12");
  add("ranks", "LIST", "Only these ranks");
  add("ops", "GLOBS", "Only these operators, such as mm,'*norm*'");
  add("exclude-ops", "GLOBS", "Not these operators");
  add("modules", "GLOBS", "Only these modules and those inside them");
  add("exclude-modules", "GLOBS", "Not these modules nor those inside them");
  add("phase", "LIST", "Only these of forward, backward and optimizer");
  add("sample", "N", "Only the first N calls of each signature");
  command
      .add_flag_callback(
          "--include-cpu", [&selection] { selection += "include-cpu\n"; },
          "On a machine with an accelerator, also calls that do not touch it")
      ->group(kGroup);
}

}  // namespace opjudge
