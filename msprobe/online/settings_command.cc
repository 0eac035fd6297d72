#include "msprobe/online/settings_command.h"

#include <filesystem>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "cli/messages.h"
#include "msprobe/config/config.h"
#include "msprobe/online/certificates.h"
#include "rapidjson/stringbuffer.h"
#include "rapidjson/writer.h"

namespace opjudge::msprobe {
namespace {

using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

void Write(Writer& json, const std::string& text) { json.String(text.data(), text.size()); }
void Write(Writer& json, bool flag) { json.Bool(flag); }
void Write(Writer& json, const TrainingConfig::Ranges::value_type& range) {
  json.StartArray();
  json.Uint(range.first);
  json.Uint(range.second);
  json.EndArray();
}
template <typename Item>
void Write(Writer& json, const std::vector<Item>& items) {
  json.StartArray();
  for (const Item& item : items) Write(json, item);
  json.EndArray();
}

// The training may change its folder.
std::string Absolute(const std::string& path) {
  return path.empty() ? "" : std::filesystem::absolute(path).lexically_normal();
}

int PrintSettings(const std::string& path, const std::string& overrides) {
  const absl::StatusOr<TrainingConfig> config = ReadTrainingConfig(path, overrides);
  if (!config.ok()) return Fail(config.status());
  const Rendezvous& rendezvous = config->rendezvous;
  const bool streams = config->online && rendezvous.nfs_path.empty();
  if (streams) {
    const absl::Status sound = CheckCertificates(rendezvous, TlsRole::kClient);
    if (!sound.ok()) return Fail(sound);
  }
  for (const std::string& note : config->notes) Say(note);

  rapidjson::StringBuffer buffer;
  Writer json(buffer);
  const auto field = [&](const char* name, const auto& value) {
    json.Key(name);
    Write(json, value);
  };
  json.StartObject();
  field("task", config->task);
  field("dump_path", Absolute(config->dump_path));
  field("ranks", config->ranks);
  field("steps", config->steps);
  field("scope", config->scope);
  field("parts", config->list);
  field("phase", config->phase);
  field("nfs_path", Absolute(rendezvous.nfs_path));
  field("server", streams ? rendezvous.Address() : "");
  field("tls_path", Absolute(rendezvous.tls_path));
  field("pert_mode", config->pert_mode);
  field("fix", config->fix);
  json.EndObject();
  std::cout << buffer.GetString() << '\n';
  return 0;
}

}  // namespace

void AddSettingsCommand(CLI::App& app, int& exit_status) {
  const auto path = std::make_shared<std::string>();
  const auto overrides = std::make_shared<std::string>("{}");
  CLI::App* command = app.add_subcommand("msprobe-settings")->group("");
  command->add_option("--config", *path);
  command->add_option("--overrides", *overrides);
  command->callback(
      [path, overrides, &exit_status] { exit_status = PrintSettings(*path, *overrides); });
}

}  // namespace opjudge::msprobe
