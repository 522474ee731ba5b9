// The peak of the tensors that a run allocates on one device.
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include <unordered_map>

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
    if (bytes > 0) {
      live[block] = sizes.size();
      changes.push_back({sizes.size(), 1});
      // An accelerator's allocator also serves the workspaces of its libraries, which depend on what ran before.
      // So there a block counts once an operator has returned it, and at its tensor's size.
      sizes.push_back(device == c10::kCPU ? bytes : 0);
    } else if (auto freed = live.extract(block)) {
      // Freeing what existed before the run does not make the run smaller.
      changes.push_back({freed.mapped(), -1});
    }
  }

  void note_tensor(const c10::Storage& storage) {
    std::lock_guard lock(state_mutex_);
    if (auto block = live.find(storage.data_ptr().get()); block != live.end()) sizes[block->second] = storage.nbytes();
  }

  int64_t peak() const {
    int64_t held = 0, most = 0;
    for (auto [block, sign] : changes) most = std::max(most, held += sign * sizes[block]);
    return most;
  }

  c10::DeviceType device;
  // Each block is known by its place in `sizes`.
  std::vector<int64_t> sizes;
  std::unordered_map<void*, size_t> live;
  std::vector<std::pair<size_t, int>> changes;
};

}  // namespace

extern "C" {

void lb_memory_start(const IValue* device) {
  guarded([&] {
    auto meter = std::make_shared<MemoryMeter>(device->toDevice().type());
    c10::ThreadLocalDebugInfo::_push(c10::DebugInfoKind::PROFILER_STATE, meter);
    if (meter->device == c10::kCPU) return;
    observer.on_output = [meter](const at::Tensor& tensor) { meter->note_tensor(tensor.storage()); };
  });
}

int64_t lb_memory_stop() {
  return guarded([] {
    observer.on_output = nullptr;
    auto meter = c10::ThreadLocalDebugInfo::_pop(c10::DebugInfoKind::PROFILER_STATE);
    return static_cast<MemoryMeter&>(*meter).peak();
  });
}
}
