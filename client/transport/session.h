#pragma once

#include "client/transport/agent_state.h"
#include "client/transport/attendance.h"
#include "common/channel.h"

namespace opjudge {

// Serves one captured process. Returns when the channel has ended and each call has its verdict, is
// in a recording, or is known to be lost.
void ServeSession(AgentState& agent, Attendance& attendance, Channel& channel);

}  // namespace opjudge
