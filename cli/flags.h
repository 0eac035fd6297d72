// The flags that several commands share.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "CLI/App.hpp"
#include "absl/time/time.h"
#include "common/tls/identity.h"

namespace opjudge {

// A client's flags that mean nothing to a remote server.
inline constexpr std::array kEmbeddedFlags = {"--db", "--workers", "--plugin", "--max-evidence"};

void AddWorkersFlag(CLI::App& command, int& workers);
void AddPluginFlag(CLI::App& command, std::vector<std::string>& plugins);
void AddEvidenceFlag(CLI::App& command, uint64_t& bytes);
// Returns --tls.
CLI::Option* AddTlsFlags(CLI::App& command, TlsRole role, TlsOptions& options);

// A client's --server and --tls. `otherwise` says what it uses if it has no server.
void AddServerFlags(CLI::App& command, std::string& server, TlsOptions& tls, std::string_view help,
                    std::string_view otherwise = "");
// Once they are parsed: takes from the environment what they leave open, unless another flag
// chooses this host. Throws CLI::ValidationError if only one of the two is then known.
void ChooseServer(const CLI::App& command, std::string& server, TlsOptions& tls);
// False too if the command has no such flag.
bool Given(const CLI::App& command, const char* flag);

// For `CLI::Option::check`.
std::string RejectEmpty(const std::string& text);

// Such as 512MiB or 4GB; both count in 1024s.
CLI::Option* AddSizeFlag(CLI::App& command, const std::string& name, uint64_t& bytes,
                         const std::string& help);
// Seconds, or a number with one of the units s, m, h and d.
CLI::Option* AddDurationFlag(CLI::App& command, const std::string& name, absl::Duration& duration,
                             const std::string& help);

}  // namespace opjudge
