#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/channel.h"
#include "common/ledger.h"
#include "common/random_id.h"
#include "common/shared_memory.h"
#include "proto/opjudge/v1/local.pb.h"

namespace opjudge {

// Plays a captured process. It never reuses its memory.
class FakeCapture {
 public:
  struct Place {
    uint64_t offset;
    uint64_t size;
  };

  explicit FakeCapture(std::string_view agent) : channel_(Channel::Connect(agent)) {
    v1::CaptureMessage first;
    first.set_client(id_);
    channel_.Send(first.SerializeAsString(), memory_->fd());
  }

  // Sends a call with one tensor of bytes for each of `blobs`.
  void Call(std::string_view op, const std::vector<std::string>& blobs = {},
            v1::Dtype dtype = v1::DTYPE_UINT8) {
    std::vector<Place> places;
    for (const std::string& bytes : blobs) {
      places.push_back({end_, bytes.size()});
      std::memcpy(memory_->data() + end_, bytes.data(), bytes.size());
      end_ += bytes.size();
    }
    CallInPlace(op, places, dtype);
  }

  // The same, with bytes that already lie in `memory`.
  void CallInPlace(std::string_view op, const std::vector<Place>& places,
                   v1::Dtype dtype = v1::DTYPE_UINT8) {
    v1::CaptureMessage message;
    v1::Call& call = *message.mutable_call();
    call.mutable_origin()->set_op(op);
    call.mutable_origin()->set_sequence(ledger().captured());
    for (const Place& place : places) {
      v1::Argument& argument = *call.add_arguments();
      argument.set_position(call.blobs_size());
      v1::Tensor& tensor = *argument.mutable_value()->mutable_tensor();
      tensor.set_dtype(dtype);
      tensor.add_sizes(static_cast<int64_t>(place.size));
      tensor.add_strides(1);
      tensor.set_blob(call.blobs_size());
      v1::Blob& blob = *call.add_blobs();
      blob.set_offset(place.offset);
      blob.set_size(place.size);
    }
    ledger().CountCaptured();
    channel_.Send(message.SerializeAsString());
  }

  // Says that someone waits for the verdicts, so that the agent's patience starts to run.
  void Flush() {
    v1::CaptureMessage message;
    message.set_urgent(true);
    channel_.Send(message.SerializeAsString());
  }

  // Waits until `calls` calls are settled. False if the agent gives up first.
  bool Await(uint64_t calls) {
    while (ledger().settled() < calls && !ledger().verdicts_ended()) {
      ledger().Await(calls, std::chrono::milliseconds(100));
    }
    return ledger().settled() >= calls;
  }

  const std::string& id() const { return id_; }
  SharedMemory& memory() { return *memory_; }
  Ledger& ledger() { return Ledger::In(*memory_); }

 private:
  const std::string id_ = RandomId();
  const std::shared_ptr<SharedMemory> memory_ = SharedMemory::Create(uint64_t{4} << 30);
  Channel channel_;
  uint64_t end_ = Ledger::kBytes;
};

}  // namespace opjudge
