#include "cli/serve_command.h"

#include <memory>
#include <string>

#include "CLI/CLI.hpp"
#include "cli/configuration.h"
#include "cli/flags.h"
#include "cli/limit_flags.h"
#include "cli/offline/source.h"
#include "cli/serving.h"
#include "cli/worker_flags.h"

namespace opjudge {

void AddServeCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<ServeOptions>();
  options->database = kDefaultDatabase;
  const auto configuration = std::make_shared<std::string>();
  CLI::App* serve = app.add_subcommand("serve", "Judge calls for other hosts, over mutual TLS");
  serve->add_option("--listen", options->listen, "The address; port 0 picks a free one")
      ->type_name("HOST:PORT");
  AddTlsFlags(*serve, TlsRole::kServer, options->tls);
  serve->add_option("--db", options->database, "Where to store verdicts")
      ->type_name("PATH|URL")
      ->capture_default_str();
  serve
      ->add_option("--device", options->devices,
                   "Where to replay: cpu (default), cuda for all GPUs, or such as cuda:0 cuda:2")
      ->type_name("NAME");
  AddWorkerFlags(*serve, options->server.pool);
  AddEvidenceFlag(*serve, options->server.max_evidence_bytes);
  AddLimitFlags(*serve, options->server.limits);
  serve->add_option("--reader", options->server.readers, "A client that may read everyone's runs")
      ->type_name("NAME")
      ->allow_extra_args(false);
  serve->add_option("--metrics", options->metrics, "Offer Prometheus metrics here, over plain HTTP")
      ->type_name("HOST:PORT");
  AddDurationFlag(*serve, "--keep-age", options->retention.age,
                  "Delete runs last written longer ago, such as 30d (default: keep all)");
  AddSizeFlag(*serve, "--keep-size", options->retention.bytes,
              "Delete the oldest runs while the database holds more (default: keep all)")
      ->check(CLI::Range(uint64_t{1}, uint64_t{INT64_MAX}).description(""));
  serve->add_option("--config", *configuration, "A file with a line NAME = VALUE for each flag")
      ->type_name("FILE");
  serve->callback([serve, options, configuration, &exit_status] {
    if (serve->count("--config") > 0) ApplyConfiguration(*configuration, *serve);
    for (const char* flag : {"--listen", "--tls"}) {
      if (serve->count(flag) == 0) throw CLI::RequiredError(flag);
    }
    if (options->database.empty()) throw CLI::ValidationError("--db is empty; give it a path");
    exit_status = Serve(*options);
  });
}

}  // namespace opjudge
