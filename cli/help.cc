#include "cli/help.h"

#include <array>
#include <string_view>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace opjudge {
namespace {

constexpr auto kExamples = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"", R"(
  opjudge doctor                    # checks the installation
  opjudge run -- python train.py    # judges each operator call of a training
  opjudge report                    # shows what the latest run found
  opjudge run --help                # has the flags of a command

ENVIRONMENT:
  OPJUDGE_SERVER, OPJUDGE_TLS   Stand in for a client's --server and --tls
  NO_COLOR                      Turns colour off)"},
    {"run", R"(
  opjudge run -- python train.py    # the command comes last, after --
  opjudge run --steps 0-2 --ops '*norm*' -- torchrun --nproc-per-node 8 train.py
  opjudge run --server gpu1:7443 --tls alice -- python train.py
  opjudge run --record calls -- python train.py    # for `opjudge submit`)"},
    {"submit", R"(
  opjudge submit calls
  opjudge submit /shared/calls --watch --server gpu1:7443 --tls alice)"},
    {"serve", R"(
  opjudge serve --listen 0.0.0.0:7443 --tls tls    # after `opjudge certs init tls`
  opjudge serve --config serve.toml --device cuda)"},
    {"certs", R"(
  opjudge certs init tls --host gpu1
  opjudge certs issue alice --tls tls
  opjudge certs revoke alice --tls tls)"},
    {"certs init", R"(
  opjudge certs init tls --host gpu1 192.0.2.7)"},
    {"certs issue", R"(
  opjudge certs issue alice --tls tls --lifetime 90d    # writes the folder alice
  opjudge certs issue --server --tls tls --host gpu2    # adds a host name)"},
    {"certs revoke", R"(
  opjudge certs revoke alice --tls tls)"},
    {"runs", R"(
  opjudge runs
  opjudge runs --server gpu1:7443 --tls alice)"},
    {"report", R"(
  opjudge report
  opjudge report nightly --format html --out report.html
  opjudge report new-driver --against old-driver)"},
    {"repro", R"(
  opjudge repro f22db511809a07eb-103 --out bug    # then: python bug/repro.py)"},
    {"status", R"(
  opjudge status --server gpu1:7443 --tls alice)"},
    {"doctor", R"(
  opjudge doctor
  opjudge doctor --server gpu1:7443 --tls alice --device npu)"},
    {"completion", R"(
  source <(opjudge completion bash)    # in ~/.bashrc
  source <(opjudge completion zsh)     # in ~/.zshrc, after compinit
  opjudge completion fish | source     # in ~/.config/fish/config.fish)"},
    {"run_ut", R"(
  opjudge run_ut -api_info dump/step0/rank0/dump.json -o results
  opjudge run_ut -config config.json    # the online check)"},
    {"multi_run_ut", R"(
  opjudge multi_run_ut -api_info dump/step0/rank0/dump.json -n 16 -d 0 1)"},
    {"run_overflow_check", R"(
  opjudge run_overflow_check -api_info dump/step0/rank0/dump.json)"},
    {"api_precision_compare", R"(
  opjudge api_precision_compare -npu npu/details.csv -gpu gpu/details.csv -o results)"},
});

}  // namespace

void AddExamples(CLI::App& app) {
  // All commands share the formatter, which would fill the lines as a paragraph.
  app.get_formatter()->enable_footer_formatting(false);
  for (const auto& [path, examples] : kExamples) {
    CLI::App* command = &app;
    for (const std::string_view name : absl::StrSplit(path, ' ', absl::SkipEmpty())) {
      command = command->get_subcommand(std::string(name));
    }
    command->footer(absl::StrCat("EXAMPLES:", examples));
  }
}

}  // namespace opjudge
