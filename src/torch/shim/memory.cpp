// Measures the peak memory of the tensors that one run allocates on one device, for the `memory` metric. libtorch's
// allocators report each allocation and each free to the thread's profiler state. A meter takes that place for the
// length of the run, and logs them. The Rust side is `peak_memory` in src/torch/observer.rs.
#include <c10/util/ThreadLocalDebugInfo.h>
#include <torch/csrc/profiler/orchestration/observer.h>

#include <unordered_map>

namespace {

namespace profiler = torch::profiler::impl;

// The log of one run's allocations. It derives from the profiler's base class, because other code that reads the
// profiler state expects that type.
struct MemoryMeter : profiler::ProfilerStateBase {
  explicit MemoryMeter(c10::DeviceType device)
      : ProfilerStateBase(profiler::ProfilerConfig(profiler::ProfilerState::Disabled, false, true)),
        device(device) {}

  profiler::ActiveProfilerType profilerType() override { return profiler::ActiveProfilerType::NONE; }

  // The allocator calls this with positive `bytes` for an allocation, and with negative ones for a free.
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

  // Gives a block on an accelerator its size, now that an operator has returned a tensor in it.
  void note_tensor(const c10::Storage& storage) {
    std::lock_guard lock(state_mutex_);
    if (auto block = live.find(storage.data_ptr().get()); block != live.end()) sizes[block->second] = storage.nbytes();
  }

  // Replays the log, and returns the most bytes that were held at once.
  int64_t peak() const {
    int64_t held = 0, most = 0;
    for (auto [block, sign] : changes) most = std::max(most, held += sign * sizes[block]);
    return most;
  }

  c10::DeviceType device;
  // The size of each block. A block is referred to by its index here.
  std::vector<int64_t> sizes;
  // The blocks that have not been freed, by address.
  std::unordered_map<void*, size_t> live;
  // Each entry of this log is a block, with 1 for its allocation or -1 for its free.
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

// Removes the meter, and returns its peak in bytes.
int64_t lb_memory_stop() {
  return guarded([] {
    observer.on_output = nullptr;
    auto meter = c10::ThreadLocalDebugInfo::_pop(c10::DebugInfoKind::PROFILER_STATE);
    return static_cast<MemoryMeter&>(*meter).peak();
  });
}
}
