// Where in the user's program a call comes from.
#pragma once

#include <string>
#include <string_view>

namespace opjudge {

struct Site {
  std::string module;
  std::string source;
  // The path of a model's root is empty, too.
  bool in_module = false;

  auto operator<=>(const Site&) const = default;
};

// An equal site that lives as long as the process.
const Site* Intern(Site site);

// Reads the calling thread's stack, in whatever language the program is written. Must be safe to
// call from any thread.
class Locator {
 public:
  virtual ~Locator() = default;

  // An interned site, or null if the stack has none.
  virtual const Site* Locate() = 0;

  // During a backward pass: the same, but null unless checkpointing is running forward code again.
  virtual const Site* LocateRecomputation() = 0;

  // Tells the optimizer whose step is beginning from others. Null if the stack shows none.
  virtual const void* Optimizer() = 0;

  // After a kernel in that language has thrown: clears the language's own error, and returns its
  // text. Empty if there is none.
  virtual std::string TakeError() = 0;
};

}  // namespace opjudge
