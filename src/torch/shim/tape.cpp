// The tape is the record of times that an instrumented run leaves. It cuts the run into segments, each of which belongs
// to a layer and perhaps to an operator. A cut is made at each mark, which is a numbered point where the layer changes,
// and around each operator that is timed. The tape is in C++ because `cargo test` builds Rust without optimisation,
// which would add to the layers' times. The Rust side is src/torch/tape.rs.
#include <c10/core/Event.h>
#include <time.h>

#include <deque>

namespace {

// A segment in which no operator ran has one of these in place of an operator's number.
constexpr int32_t kBetweenOperators = -1;
constexpr int32_t kObserverOverhead = -2;

#ifdef __APPLE__
// Its CLOCK_MONOTONIC ticks in microseconds.
constexpr clockid_t kWallClock = CLOCK_UPTIME_RAW;
#else
constexpr clockid_t kWallClock = CLOCK_MONOTONIC;
#endif

// One segment. Its layout must match `RawEntry` in src/torch/tape.rs.
struct TapeEntry {
  // The last mark that the run had passed.
  int32_t mark;
  // The number of the operator or the kernel that ran.
  int32_t signature;
  int64_t nanos;
  // The part of the segment in which the thread was not running.
  int64_t off_cpu_nanos;
  bool starts_at_mark;
};

int64_t read_clock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

// The segments of the current run. On a CPU they are timed by the clock, and on an accelerator by events on its stream.
class Tape {
 public:
  bool running = false;
  int32_t mark = 0;
  // Until `finish`, each `nanos` is the time at which its segment began.
  std::vector<TapeEntry> segments;

  // Empties the tape for a new run. The first segment begins at the first mark.
  void start(c10::Device device) {
    segments.clear();
    mark = 0;
    stream_.reset();
    if (!device.is_cpu()) stream_ = c10::impl::VirtualGuardImpl(device.type()).getStream(device);
    running = true;
  }

  // Ends the current segment, and begins one for `signature`.
  void cut(int32_t signature, bool at_mark = false) {
    segments.push_back({mark, signature, stream_ ? record_event() : read_host_clock(), 0, at_mark});
  }

  // Turns the times of the cuts into durations, and drops the last entry, which only ends the run. The device must have
  // been synchronised since the last cut.
  void finish() {
    for (size_t i = 0; i + 1 < segments.size(); ++i) {
      segments[i].nanos = stream_ ? std::llround(events_[i].elapsedTime(events_[i + 1]) * 1e6)
                                  : segments[i + 1].nanos - segments[i].nanos;
    }
    segments.pop_back();
  }

 private:
  // Reading the thread's CPU clock costs a system call, so it is read only after a segment of this length. That loses
  // little, since a preemption makes its segment long.
  static constexpr int64_t kLongSegmentNanos = 200'000;

  // Returns the wall time. If the segment that ends now was long, this also notes how long the thread was off its CPU.
  int64_t read_host_clock() {
    if (segments.empty()) {
      // The clocks are first read here and not in `start`, or a wait before the first mark would be subtracted from a
      // segment that did not have it.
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

  // Records an event for the next cut. Events are kept from run to run, and `finish` reads their times.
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
  // The readings of the two clocks when the CPU clock was last read.
  int64_t wall_checked_ = 0;
  int64_t cpu_checked_ = 0;
};

// The tape is never destroyed, because the driver that owns its events may be gone by the time the process exits.
Tape& tape = *new Tape();

// Records that the run has reached a mark. It does nothing unless the tape is running.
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
