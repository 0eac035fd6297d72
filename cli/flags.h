// The flags that several commands share.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "absl/time/time.h"
#include "common/tls/identity.h"

namespace opjudge {

void AddWorkersFlag(CLI::App& command, int& workers);
void AddPluginFlag(CLI::App& command, std::vector<std::string>& plugins);
void AddEvidenceFlag(CLI::App& command, uint64_t& bytes);
// Returns --tls.
CLI::Option* AddTlsFlags(CLI::App& command, TlsRole role, TlsOptions& options);

// Such as 512MiB or 4GB; both count in 1024s.
CLI::Option* AddSizeFlag(CLI::App& command, const std::string& name, uint64_t& bytes,
                         const std::string& help);
// Seconds, or a number with one of the units s, m, h and d.
CLI::Option* AddDurationFlag(CLI::App& command, const std::string& name, absl::Duration& duration,
                             const std::string& help);

}  // namespace opjudge
