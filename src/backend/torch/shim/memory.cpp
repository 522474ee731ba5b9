// The peak of what libtorch's allocators hand out on one device.
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include <unordered_set>

namespace {

namespace profiler = torch::profiler::impl;

// Allocators report to the profiler's slot, and other readers of that slot expect this base class.
struct MemoryMeter : profiler::ProfilerStateBase {
  explicit MemoryMeter(c10::DeviceType device)
      : ProfilerStateBase(profiler::ProfilerConfig(profiler::ProfilerState::Disabled, false, true)),
        device(device) {}

  profiler::ActiveProfilerType profilerType() override { return profiler::ActiveProfilerType::NONE; }

  void reportMemoryUsage(void* block, int64_t bytes, size_t, size_t, c10::Device where) override {
    if (where.type() != device || in_callback) return;
    std::lock_guard lock(state_mutex_);
    if (bytes > 0) blocks.insert(block);
    // Freeing what existed before the run does not make the run smaller.
    else if (!blocks.erase(block)) return;
    live += bytes;
    peak = std::max(peak, live);
  }

  c10::DeviceType device;
  std::unordered_set<void*> blocks;
  int64_t live = 0;
  int64_t peak = 0;
};

}  // namespace

extern "C" {

void lb_memory_start(const IValue* device) {
  guarded([&] {
    c10::ThreadLocalDebugInfo::_push(c10::DebugInfoKind::PROFILER_STATE,
                                     std::make_shared<MemoryMeter>(device->toDevice().type()));
  });
}

int64_t lb_memory_stop() {
  return guarded([] {
    auto meter = c10::ThreadLocalDebugInfo::_pop(c10::DebugInfoKind::PROFILER_STATE);
    return static_cast<MemoryMeter&>(*meter).peak;
  });
}
}
