// Follows where each thread is in the training step.
#pragma once

#include <ATen/record_function.h>

#include "client/capture/session.h"
#include "client/capture/snapshot.h"

namespace opjudge {

// The position of a call that this thread begins now.
Position CurrentPosition(Session& session);

// The same without a look at the stack, which costs more than a small call. Only a backward call
// may have a site, and a closure's calls pass for its optimizer's.
Position RoughPosition(Session& session);

// Whether torch.compile made the call for its own ends, while it was compiling.
bool IsCompilers(const Position& position);

// The autograd nodes that this thread makes next belong to `site`.
void AttributeNextNodes(const Site* site);

// Follows a range that is not an operator: an autograd node, a custom function's forward, or an
// optimizer's step. The result, which may be null, must live until the range ends.
std::unique_ptr<at::ObserverContext> TrackRange(const std::shared_ptr<Session>& session,
                                                const at::RecordFunction& range);

}  // namespace opjudge
