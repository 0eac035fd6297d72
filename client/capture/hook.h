// The dispatcher hook that captures calls. It changes nothing that the program computes.
#pragma once

#include <memory>

#include "client/capture/session.h"

namespace opjudge {

// While one lives, the calls of all threads go to its session. If several do, the newest gets them.
class Capture {
 public:
  explicit Capture(std::shared_ptr<Session> session);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace opjudge
