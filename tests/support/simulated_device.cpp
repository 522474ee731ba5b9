// An asynchronous accelerator for the unit tests, in libtorch's slot for third-party devices. As on
// a GPU, launching a kernel returns at once and only a synchronisation waits for it.
#include <ATen/EmptyTensor.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <ATen/ops/empty.h>
#include <torch/library.h>

#include <chrono>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kType = c10::DeviceType::PrivateUse1;
const c10::Device kDevice(kType, 0);

Clock::time_point busy_until;
// One letter for each thing asked of the device: Kernel, Event, Synchronise, empty the Cache.
std::string history;

// What the host does while it waits for the device.
void (*while_synchronising)() = nullptr;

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
    if (while_synchronising) while_synchronising();
    std::this_thread::sleep_until(busy_until);
    history += 'S';
  }
};

// A block is only a note of its size, which is rounded up as CUDA's are.
struct Allocator : c10::DeviceAllocator {
  static void report(void* block, int64_t bytes) { c10::reportMemoryUsageToProfiler(block, bytes, 0, 0, kDevice); }
  static void free(void* block) {
    report(block, -*static_cast<int64_t*>(block));
    delete static_cast<int64_t*>(block);
  }
  c10::DataPtr allocate(size_t bytes) override {
    auto* block = new int64_t((bytes + 511) / 512 * 512);
    report(block, *block);
    return {block, block, free, kDevice};
  }
  void copy_data(void*, const void*, size_t) const override {}
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override { history += 'C'; }
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override { return {}; }
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {}
};

at::Tensor empty(c10::IntArrayRef size, std::optional<at::ScalarType> type, std::optional<at::Layout>,
                 std::optional<at::Device>, std::optional<bool>, std::optional<at::MemoryFormat> format) {
  c10::DispatchKeySet keys(c10::DispatchKey::PrivateUse1);
  return at::detail::empty_generic(size, c10::GetAllocator(kType), keys, type.value_or(at::kFloat), format);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { library.impl("empty.memory_format", empty); }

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

// As a product does: one workspace is kept from the first call on, and another lasts for the call.
void simulated_device_multiply(int64_t result_bytes) {
  static auto* kept = new c10::DataPtr(c10::GetAllocator(kType)->allocate(32 << 20));
  c10::DataPtr workspace = c10::GetAllocator(kType)->allocate(1 << 20);
  at::Tensor result = at::empty({result_bytes}, at::TensorOptions(kDevice).dtype(at::kByte));
}

void simulated_device_while_synchronising(void (*action)()) { while_synchronising = action; }

const char* simulated_device_take_history() {
  static std::string taken;
  taken = std::exchange(history, "");
  return taken.c_str();
}
}
