// Devices through libtorch's backend-neutral interfaces, which need no CUDA headers.
#include <ATen/Context.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/version.h>

extern "C" {

const char* lb_torch_version() { return TORCH_VERSION; }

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

void lb_allow_tf32(bool allow) {
  guarded([&] {
    at::globalContext().setAllowTF32CuBLAS(allow);
    at::globalContext().setAllowTF32CuDNN(allow);
  });
}

c10::InferenceMode* lb_inference_enter() {
  return guarded([] { return new c10::InferenceMode(); });
}

void lb_inference_leave(c10::InferenceMode* mode) { delete mode; }
}
