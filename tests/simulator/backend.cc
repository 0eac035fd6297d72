// Offers the device's streams, events and memory through PyTorch's device-neutral interfaces.

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <utility>

#include "tests/simulator/memory.h"
#include "tests/simulator/streams.h"

namespace opjudge::simulator {
namespace {

c10::Stream AsStream(c10::StreamId id) { return c10::Stream(c10::Stream::UNSAFE, TheDevice(), id); }

// An event that was never recorded has been reached.
Mark MarkOf(void* event) { return event == nullptr ? Mark{} : *static_cast<Mark*>(event); }

class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return TheDevice().type(); }
  c10::DeviceIndex deviceCount() const noexcept override { return 1; }
  c10::Device getDevice() const override { return TheDevice(); }
  void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
  void setDevice(c10::Device device) const override {
    TORCH_CHECK(device.index() <= 0, "there is no ", device);
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    setDevice(device);
    return TheDevice();
  }

  c10::Stream getStream(c10::Device /*device*/) const override { return AsStream(CurrentStream()); }
  c10::Stream getDefaultStream(c10::Device /*device*/) const override { return AsStream(0); }
  c10::Stream getNewStream(c10::Device /*device*/, int /*priority*/) const override {
    return AsStream(NewStream());
  }
  c10::Stream getStreamFromGlobalPool(c10::Device /*device*/, bool /*urgent*/) const override {
    return AsStream(NewStream());
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    return AsStream(std::exchange(CurrentStream(), stream.id()));
  }
  bool queryStream(const c10::Stream& stream) const override { return Poll(EndOf(stream.id())); }
  void synchronizeStream(const c10::Stream& stream) const override {
    SynchronizeStream(stream.id());
  }
  void synchronizeDevice(c10::DeviceIndex /*index*/) const override { SynchronizeDevice(); }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex /*index*/,
              c10::EventFlag /*flag*/) const override {
    if (*event == nullptr) *event = new Mark;
    *static_cast<Mark*>(*event) = EndOf(stream.id());
  }
  void block(void* event, const c10::Stream& stream) const override {
    Block(stream.id(), MarkOf(event));
  }
  bool queryEvent(void* event) const override { return Poll(MarkOf(event)); }
  void synchronizeEvent(void* event) const override { WaitForEvent(MarkOf(event)); }
  void destroyEvent(void* event, c10::DeviceIndex /*index*/) const noexcept override {
    delete static_cast<Mark*>(event);
  }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  c10::DeviceIndex deviceCount() const override { return 1; }
  c10::DeviceIndex getCurrentDevice() const override { return 0; }
  bool isPinnedPtr(const void* address) const override { return IsPinned(address); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return PinnedAllocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, std::size_t size) const override {
    ResizeStorage(storage, size);
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard)

[[maybe_unused]] const bool kRegistered = [] {
  c10::SetAllocator(TheDevice().type(), DeviceAllocator());
  at::RegisterPrivateUse1HooksInterface(new Hooks);
  return true;
}();

}  // namespace
}  // namespace opjudge::simulator
