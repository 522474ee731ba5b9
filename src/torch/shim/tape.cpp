// The tape cuts one run into segments, each owned by a layer and perhaps by an operator. It is here
// and not in Rust because `cargo test` builds Rust without optimisation.
#include <c10/core/Event.h>
#include <time.h>

#include <deque>

namespace {

constexpr int32_t kBetweenOperators = -1;
constexpr int32_t kObserverOverhead = -2;

#ifdef __APPLE__
// Its CLOCK_MONOTONIC ticks in microseconds.
constexpr clockid_t kWallClock = CLOCK_UPTIME_RAW;
#else
constexpr clockid_t kWallClock = CLOCK_MONOTONIC;
#endif

// `RawEntry` in src/torch/tape.rs.
struct TapeEntry {
  int32_t mark;
  int32_t signature;
  int64_t nanos;
  int64_t off_cpu_nanos;
  bool starts_at_mark;
};

int64_t read_clock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

class Tape {
 public:
  bool running = false;
  int32_t mark = 0;
  // Until `finish`, each `nanos` is the time at which its segment began.
  std::vector<TapeEntry> segments;

  // The first mark begins the first segment.
  void start(c10::Device device) {
    segments.clear();
    mark = 0;
    stream_.reset();
    if (!device.is_cpu()) stream_ = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
    running = true;
  }

  void cut(int32_t signature, bool at_mark = false) {
    segments.push_back({mark, signature, stream_ ? record_event() : read_host_clock(), 0, at_mark});
  }

  // The device must have been synchronised since the last cut.
  void finish() {
    for (size_t i = 0; i + 1 < segments.size(); ++i) {
      segments[i].nanos = stream_ ? std::llround(events_[i].elapsedTime(events_[i + 1]) * 1e6)
                                  : segments[i + 1].nanos - segments[i].nanos;
    }
    segments.pop_back();
  }

 private:
  // The thread's CPU clock costs a system call, so only long segments pay for it. A preemption
  // makes its segment long.
  static constexpr int64_t kLongSegmentNanos = 200'000;

  int64_t read_host_clock() {
    if (segments.empty()) {
      // Only now, or a wait before the first mark would be taken off a segment that did not have it.
      cpu_checked_ = read_clock(CLOCK_THREAD_CPUTIME_ID);
      return wall_checked_ = read_clock(kWallClock);
    }
    int64_t now = read_clock(kWallClock);
    if (now - segments.back().nanos > kLongSegmentNanos) {
      int64_t cpu = read_clock(CLOCK_THREAD_CPUTIME_ID);
      // Reading that clock can itself be the moment of a preemption.
      now = read_clock(kWallClock);
      int64_t off_cpu = (now - wall_checked_) - (cpu - cpu_checked_);
      segments.back().off_cpu_nanos = std::clamp<int64_t>(off_cpu, 0, now - segments.back().nanos);
      wall_checked_ = now;
      cpu_checked_ = cpu;
    }
    return now;
  }

  int64_t record_event() {
    // Only the backend's default flag gives events that can be timed.
    if (events_.size() == segments.size()) {
      events_.emplace_back(stream_->device_type(), c10::EventFlag::BACKEND_DEFAULT);
    }
    events_[segments.size()].record(*stream_);
    return 0;
  }

  std::optional<c10::Stream> stream_;
  std::deque<c10::Event> events_;
  int64_t wall_checked_ = 0;
  int64_t cpu_checked_ = 0;
};

// Never destroyed: at exit the driver that owns its events may be gone.
Tape& tape = *new Tape();

void pass_mark(int32_t mark) {
  if (!tape.running) return;
  tape.mark = mark;
  tape.cut(kBetweenOperators, true);
}

}  // namespace

extern "C" {

void lb_tape_start(const IValue* device) {
  guarded([&] { tape.start(device->toDevice()); });
}

void lb_tape_mark(int32_t mark) {
  guarded([&] { pass_mark(mark); });
}

void lb_tape_stop() {
  tape.running = false;
  guarded([] { tape.cut(kBetweenOperators); });
}

const TapeEntry* lb_tape_finish(size_t* count) {
  return guarded([&]() -> const TapeEntry* {
    tape.finish();
    *count = tape.segments.size();
    return tape.segments.data();
  });
}
}
