// `opjudge complete -- WORD...` takes a command line up to the cursor, without the program. Its
// first line says what may stand there: `files`, `folders`, `programs`, or `words`, which then
// follow, each with a tab and its meaning. The shell picks those that fit what has been typed.
#include "cli/completion.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

// COMP_WORDS would be split at each = and : as well.
constexpr std::string_view kBash = R"script(_opjudge() {
  local words kind word
  read -r -a words <<<"${COMP_LINE:0:COMP_POINT}."
  words[${#words[@]} - 1]=${words[${#words[@]} - 1]%.}
  COMPREPLY=()
  {
    read -r kind
    case $kind in
      files) compopt -o default ;;
      folders) compopt -o dirnames ;;
      programs) mapfile -t COMPREPLY < <(compgen -c -- "$2") ;;
    esac
    while read -r word _; do
      if [[ $word == "$2"* ]]; then COMPREPLY+=("$word"); fi
    done
  } < <("$1" complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _opjudge opjudge
)script";

constexpr std::string_view kZsh = R"script(#compdef opjudge
_opjudge() {
  local -a answer
  answer=("${(@f)$("${(Q)words[1]}" complete -- "${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P 1 '--*='
  case $answer[1] in
    files) _files ;;
    folders) _files -/ ;;
    programs) _command_names -e ;;
    words)
      answer=("${(@)answer[2,-1]/$'\t'/:}")
      _describe opjudge answer
      ;;
  esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _opjudge; else compdef _opjudge opjudge; fi
)script";

constexpr std::string_view kFish = R"script(function __opjudge
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l flag (string match -r -- '^--[^=]*=' "$current")
    set -l value (string replace -r -- '^--[^=]*=' '' "$current")
    set -l answer ($words[1] complete -- $words[2..-1] "$current" 2>/dev/null)
    switch "$answer[1]"
        case files
            printf '%s\n' "$flag"(__fish_complete_path "$value")
        case folders
            printf '%s\n' "$flag"(__fish_complete_directories "$value")
        case programs
            __fish_complete_command
        case words
            printf '%s\n' "$flag"$answer[2..-1]
    end
end
complete -c opjudge -f -a '(__opjudge)'
)script";

std::string Offer(std::string_view word, std::string_view meaning) {
  return absl::StrCat(word, "\t", meaning, "\n");
}

// What --help calls a value says what it may be.
std::string CompleteValue(const CLI::Option& option) {
  std::string kind = option.get_type_name();
  if (kind.empty()) kind = option.get_name();
  if (kind == "DIR") return "folders\n";
  if (kind == "FILE" || kind == "CSV" || kind.starts_with("PATH")) return "files\n";
  std::string answer = "words\n";
  if (!kind.contains('|')) return answer;
  for (const std::string_view choice : absl::StrSplit(kind, '|')) {
    absl::StrAppend(&answer, choice, "\n");
  }
  return answer;
}

std::string CompleteFlag(const CLI::App& command) {
  std::string answer = "words\n";
  for (const CLI::Option* flag : command.get_options()) {
    if (flag->get_group().empty()) continue;
    for (const std::string& name : flag->get_lnames()) {
      answer += Offer("--" + name, flag->get_description());
    }
    for (const std::string& name : flag->get_snames()) {
      answer += Offer("-" + name, flag->get_description());
    }
  }
  return answer;
}

std::string CompleteCommand(const CLI::App& parent) {
  std::string answer = "words\n";
  for (const CLI::App* command : parent.get_subcommands({})) {
    if (command->get_group().empty()) continue;
    answer += Offer(command->get_name(), command->get_description());
    for (const std::string& alias : command->get_aliases()) {
      answer += Offer(alias, command->get_description());
    }
  }
  return answer;
}

// Null unless `word` is a flag that takes a value.
const CLI::Option* FlagWithValue(const CLI::App& command, const std::string& word) {
  const CLI::Option* flag = word.starts_with('-') ? command.get_option_no_throw(word) : nullptr;
  return flag != nullptr && flag->get_items_expected_max() > 0 ? flag : nullptr;
}

std::string Complete(const CLI::App& app, std::span<const std::string> earlier,
                     const std::string& current) {
  const CLI::App* command = &app;
  const CLI::Option* awaits_value = nullptr;
  size_t positionals = 0;
  for (const std::string& word : earlier) {
    if (word == "--") return &word == &earlier.back() ? "programs\n" : "files\n";
    if (awaits_value != nullptr) {
      awaits_value = nullptr;
    } else if (word.starts_with('-')) {
      awaits_value = FlagWithValue(*command, word);
    } else if (const CLI::App* inner = command->get_subcommand_no_throw(word)) {
      command = inner;
    } else {
      ++positionals;
    }
  }
  if (const size_t equals = current.find('='); awaits_value == nullptr && equals != current.npos) {
    awaits_value = FlagWithValue(*command, current.substr(0, equals));
  }
  if (awaits_value != nullptr) return CompleteValue(*awaits_value);
  if (current.starts_with('-')) return CompleteFlag(*command);
  if (!command->get_subcommands({}).empty()) return CompleteCommand(*command);
  const auto places =
      command->get_options([](const CLI::Option* each) { return each->get_positional(); });
  return positionals < places.size() ? CompleteValue(*places[positionals]) : CompleteFlag(*command);
}

}  // namespace

void AddCompletionCommands(CLI::App& app) {
  static const std::map<std::string, std::string_view> scripts = {
      {"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};
  app.add_subcommand("completion", "Print the script that lets a shell complete this command")
      ->add_option_function<std::string>(
          "SHELL", [](const std::string& shell) { std::cout << scripts.at(shell); })
      ->type_name("bash|fish|zsh")
      ->check(CLI::IsMember(scripts).description(""))
      ->required();

  CLI::App* complete = app.add_subcommand("complete")->group("")->prefix_command();
  complete->callback([&app, complete] {
    const std::vector<std::string> words = complete->remaining();
    if (words.size() < 2) return;
    std::cout << Complete(app, std::span(words).subspan(1, words.size() - 2), words.back());
  });
}

}  // namespace opjudge
