#include "client/capture/substitution.h"

#include <c10/util/ScopeExit.h>

#include <exception>
#include <new>
#include <optional>

#include "common/aten/pack.h"
#include "common/substitute.h"

namespace opjudge {

opjudge_v1_TallyKind Substitute(Line& line, Snapshot& snapshot,
                                const std::vector<at::Tensor>& outputs) {
  Outbox& outbox = line.outbox;
  uint64_t bytes = 0;
  for (const at::Tensor& output : outputs) bytes += SubstituteShare(PackedBytes(output));
  std::optional<uint64_t> sequence;
  try {
    const Outbox::Block room = outbox.Reserve(sizeof(SubstituteRoom) + bytes);
    const auto* header = new (outbox.data(room)) SubstituteRoom;
    const auto release = c10::make_scope_exit([&] { outbox.ReleaseAfter(sequence, room); });
    line.courier.Drain();
    sequence = snapshot.Send(/*urgent=*/true, room);
    if (!outbox.HoldForVerdict(*sequence)) return opjudge_v1_TALLY_KIND_REPLACEMENT_LOST;
    if (outputs.empty() || header->filled != bytes) return opjudge_v1_TALLY_KIND_NOT_REPLACEABLE;
    std::byte* values = outbox.data(room) + sizeof(SubstituteRoom);
    for (const at::Tensor& output : outputs) {
      Unpack(values, output);
      values += SubstituteShare(PackedBytes(output));
    }
    return opjudge_v1_TALLY_KIND_REPLACED;
  } catch (const std::exception& error) {
    if (!sequence) outbox.NoteLoss(error);
    return opjudge_v1_TALLY_KIND_REPLACEMENT_LOST;
  }
}

}  // namespace opjudge
