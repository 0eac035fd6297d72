// Prints the verdicts a second that 1 and 3 replicas store of one run in the database that is
// named.
#include <cstdio>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/sink/open.h"

namespace opjudge {
namespace {

constexpr int kVerdicts = 120'000;
constexpr int kClients = 20;
constexpr int kGroup = 2000;

v1::Verdict TypicalVerdict() {
  v1::Verdict verdict;
  verdict.set_status(v1::STATUS_PASS);
  verdict.mutable_origin()->set_op("aten::mul.Tensor");
  verdict.mutable_origin()->set_module("layers.12.attention.norm");
  verdict.mutable_origin()->set_source("/srv/project/model/decoder.py:120");
  v1::Output& output = *verdict.add_outputs();
  for (const int size : {4, 256, 512}) output.add_shape(size);
  for (int metric = 1; metric <= 6; ++metric) {
    output.add_metrics(static_cast<v1::Metric>(metric));
    output.add_values(1.0 / metric);
  }
  return verdict;
}

void Write(Sink& sink, const Run& run, int replica, int count) {
  std::vector verdicts(kGroup, TypicalVerdict());
  std::vector<Sink::Entry> entries;
  for (int i = 0; i < kClients; ++i) {
    const auto key = sink.OpenClient(run, {absl::StrCat(run.name, replica, "-", i)}).value();
    while (entries.size() < (i + 1U) * kGroup / kClients) {
      entries.push_back({key, &verdicts[entries.size()]});
    }
  }
  for (int sequence = 0; sequence < count;) {
    for (v1::Verdict& verdict : verdicts) verdict.mutable_origin()->set_sequence(sequence++);
    if (const absl::Status stored = sink.Append(entries); !stored.ok()) {
      throw absl::BadStatusOrAccess(stored);
    }
  }
}

void Measure(const std::string& database, int replicas) {
  std::vector<std::unique_ptr<Sink>> sinks(replicas);
  for (auto& sink : sinks) sink = OpenSink(database, SinkAccess::kWrite).value();
  const Run run = sinks[0]->OpenRun({.name = absl::StrCat("bench", replicas)}).value();
  const absl::Time start = absl::Now();
  std::vector<std::jthread> writers(replicas);
  for (int i = 0; i < replicas; ++i) {
    writers[i] = std::jthread([&, i] { Write(*sinks[i], run, i, kVerdicts / replicas); });
  }
  writers.clear();
  std::printf("  %d writing: %.0f verdicts a second\n", replicas,
              kVerdicts / absl::ToDoubleSeconds(absl::Now() - start));
}

}  // namespace
}  // namespace opjudge

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  for (const int replicas : {1, 3}) opjudge::Measure(argv[1], replicas);
}
