// opjudge for programs that use libtorch from C++. Include it as <opjudge/judge.h>, and link the
// package's lib/libopjudge.so. What cannot be carried out throws std::runtime_error, and a bad
// argument std::invalid_argument; a wrong operator is a verdict.
#pragma once

#include <ATen/core/ivalue.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace opjudge {
inline namespace api {

struct Output {
  std::string dtype;
  std::vector<int64_t> shape;
  // NaN stands for any value that is not finite.
  std::map<std::string, double> metrics;
};

// The fields are those of `opjudge run --json`.
struct Verdict {
  std::string id;
  uint32_t rank = 0;
  uint64_t step = 0;
  std::string op;
  std::string phase;
  std::string status;
  std::string cause;
  std::string reason;
  std::string overflow;
  std::vector<Output> outputs;
};

// From the names of `opjudge run`'s flags, without dashes, to their values; a switch has "".
using Flags = std::map<std::string, std::string>;

// Safe to call from many threads.
class Judge {
 public:
  // Takes the flags that say where calls go, such as {{"server", "HOST:PORT"}, {"tls", "DIR"}}.
  // Without a server, there or in OPJUDGE_SERVER, it starts a private one, which keeps the run only
  // if it has a "db".
  explicit Judge(const Flags& flags = {});
  Judge(const Judge&) = delete;
  Judge& operator=(const Judge&) = delete;
  // Delivers what was captured.
  ~Judge();

  // Has the calls of all threads judged until the result is destroyed, which must happen before the
  // judge is. Takes the flags that choose calls, such as {{"ops", "mm"}}.
  [[nodiscard]] std::shared_ptr<void> Capture(const Flags& selection = {});

  // Ends a step.
  void MarkStep();

  // Returns once every call so far has its stored verdict.
  void Wait();
  // Waits, and then gives all so far, in the order of their calls.
  std::vector<Verdict> Verdicts();

  // Judges one claimed result of an operator such as "aten::add.Tensor". `mutated` leads from an
  // argument's index to its value after the call.
  Verdict Check(const std::string& op, const std::vector<c10::IValue>& arguments,
                const std::vector<c10::IValue>& results,
                const std::map<std::size_t, c10::IValue>& mutated = {}, bool allow_tf32 = false);

  const std::string& run_id() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace api
}  // namespace opjudge

#pragma GCC visibility pop
