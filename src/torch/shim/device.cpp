// Selects, synchronises and times devices, and switches inference mode. It uses only libtorch's interfaces that are
// common to all devices, so the shim compiles without CUDA's headers and still runs on a GPU. The Rust side is
// src/torch/device.rs and src/torch/stopwatch.rs.
#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Event.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/version.h>

namespace {

// Collects libtorch's warnings instead of printing them.
struct WarningKeeper : c10::WarningHandler {
  std::string kept;
  void process(const c10::Warning& warning) override { kept += warning.msg(); }
};

// Two events on a device's stream, for the start and the end of a run's work.
struct Stopwatch {
  c10::Stream stream;
  // Only the backend's default flag gives events that can be timed.
  c10::Event start{stream.device_type(), c10::EventFlag::BACKEND_DEFAULT};
  c10::Event end{stream.device_type(), c10::EventFlag::BACKEND_DEFAULT};
};

}  // namespace

extern "C" {

const char* lb_torch_version() { return TORCH_VERSION; }

// Sets `count` to the number of CUDA devices, and returns any warning. On any fault of the driver, libtorch finds no
// device and gives the cause only in that warning.
const char* lb_cuda_count(int32_t* count) {
  return guarded([&] {
    // libtorch warns only once in a process, so the text is kept for later calls.
    static WarningKeeper keeper;
    c10::WarningUtils::WarningHandlerGuard guard(&keeper);
    // libtorch looks for its CUDA library once, at the first question about CUDA or the first seed.
    TORCH_CHECK(at::detail::getCUDAHooks().hasCUDART(),
                "the test's `main` used libtorch before the harness loaded its CUDA library, so it has none; "
                "move those calls into the model's set-up");
    *count = at::detail::getCUDAHooks().deviceCount();
    return lend(keeper.kept);
  });
}

void lb_device_select(const IValue* handle) {
  guarded([&] {
    c10::Device device = handle->toDevice();
    if (device.is_cuda()) at::globalContext().lazyInitDevice(device.type());
    c10::impl::VirtualGuardImpl(device.type()).setDevice(device);
  });
}

void lb_device_synchronize(const IValue* handle) {
  guarded([&] {
    c10::Device device = handle->toDevice();
    c10::impl::VirtualGuardImpl(device.type()).synchronizeDevice(device.index());
  });
}

void lb_device_empty_cache(const IValue* handle) {
  guarded([&] {
    auto* allocator = dynamic_cast<c10::DeviceAllocator*>(c10::GetAllocator(handle->toDevice().type()));
    if (allocator && allocator->initialized()) allocator->emptyCache();
  });
}

Stopwatch* lb_stopwatch_new(const IValue* handle) {
  return guarded([&] {
    c10::Device device = handle->toDevice();
    return new Stopwatch{c10::impl::VirtualGuardImpl(device.type()).getStream(device)};
  });
}

void lb_stopwatch_free(Stopwatch* watch) { delete watch; }

void lb_stopwatch_record(Stopwatch* watch, bool at_end) {
  guarded([&] { (at_end ? watch->end : watch->start).record(watch->stream); });
}

double lb_stopwatch_milliseconds(const Stopwatch* watch) {
  return guarded([&] { return watch->start.elapsedTime(watch->end); });
}

void lb_allow_tf32(bool allow) {
  guarded([&] {
    at::globalContext().setAllowTF32CuBLAS(allow);
    at::globalContext().setAllowTF32CuDNN(allow);
  });
}

// Puts this thread in inference mode, until the result is passed to `lb_inference_leave`.
c10::InferenceMode* lb_inference_enter() {
  return guarded([] { return new c10::InferenceMode(); });
}

void lb_inference_leave(c10::InferenceMode* mode) { delete mode; }
}
