#include "cli/selection_flags.h"

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"

namespace opjudge {

void AddSelectionFlags(CLI::App& command, std::string& selection) {
  const char* group = "Choosing what to check";
  const auto add = [&](const std::string& name, const char* value, const char* help) {
    command.add_option("--" + name)
        ->description(help)
        ->type_name(value)
        ->group(group)
        ->take_all()
        ->each([name, &selection](const std::string& text) {
          absl::StrAppend(&selection, name, "=", text, "\n");
        });
  };
  const auto add_switch = [&](const std::string& name, const char* help) {
    command.add_flag_callback(
               "--" + name, [name, &selection] { selection += name + "\n"; }, help)
        ->group(group);
  };
  add("steps", "LIST", "Only these steps, such as 0,10-12");
  add("ranks", "LIST", "Only these ranks");
  add("ops", "GLOBS", "Only these operators, such as mm,'*norm*'");
  add("exclude-ops", "GLOBS", "Not these operators");
  add("modules", "GLOBS", "Only these modules and those inside them");
  add("exclude-modules", "GLOBS", "Not these modules nor those inside them");
  add("phase", "LIST", "Only these of forward, backward and optimizer");
  add("sample", "N", "Only the first N calls of each signature");
  add_switch("include-cpu", "On a machine with an accelerator, also calls that do not touch it");

  group = "Tracking a fault down";
  add_switch("overflow-only", "Only find where NaN or infinity begins, and replay no finite call");
  add("fix", "GLOBS", "Change the run: give these operators' calls the reference as their result");
  add("self-check", "MODE",
      "Compare an operator without a reference with itself: repeat, improve_precision, add_noise, "
      "bit_noise, change_value or to_cpu");
}

}  // namespace opjudge
