// An asynchronous accelerator for the unit tests, in libtorch's slot for third-party devices. As on
// a GPU, launching a kernel returns at once and only a synchronisation waits for it.
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <chrono>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kType = c10::DeviceType::PrivateUse1;

Clock::time_point busy_until;
// One letter for each thing asked of the device: Kernel, Event, Synchronise, empty the Cache.
std::string history;

Clock::time_point end_of_queue() { return std::max(busy_until, Clock::now()); }

struct Device : c10::impl::NoOpDeviceGuardImpl<kType> {
  void record(void** event, const c10::Stream&, c10::DeviceIndex, c10::EventFlag flag) const override {
    TORCH_CHECK(flag == c10::EventFlag::BACKEND_DEFAULT, "this event cannot be timed");
    if (!*event) *event = new Clock::time_point();
    *static_cast<Clock::time_point*>(*event) = end_of_queue();
    history += 'E';
  }
  double elapsedTime(void* first, void* second, c10::DeviceIndex) const override {
    auto end = *static_cast<Clock::time_point*>(second);
    TORCH_CHECK(end <= Clock::now(), "the device has not reached this event");
    return std::chrono::duration<double, std::milli>(end - *static_cast<Clock::time_point*>(first)).count();
  }
  bool queryEvent(void* event) const override { return *static_cast<Clock::time_point*>(event) <= Clock::now(); }
  void synchronizeDevice(c10::DeviceIndex) const override {
    std::this_thread::sleep_until(busy_until);
    history += 'S';
  }
};

struct Allocator : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t) override { TORCH_CHECK(false, "the simulated device has no memory"); }
  void copy_data(void*, const void*, size_t) const override {}
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override { history += 'C'; }
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override { return {}; }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {}
};

}  // namespace

extern "C" {

void simulated_device_install() {
  static c10::impl::DeviceGuardImplRegistrar registered(kType, new Device());
  c10::SetAllocator(kType, new Allocator());
}

void simulated_device_launch(int64_t nanos) {
  busy_until = end_of_queue() + std::chrono::nanoseconds(nanos);
  history += 'K';
}

const char* simulated_device_take_history() {
  static std::string taken;
  taken = std::exchange(history, "");
  return taken.c_str();
}
}
