// Times the kernels of an AOTInductor package. A package that was compiled with kernel profiling reports the start and
// the end of each kernel through libtorch's `RecordFunction`. The callbacks here cut the tape (see tape.cpp) at those
// moments, and label each segment with a number for the kernel's name. src/torch/compiled/kernel_instrumenter.rs
// then gives the times to layers.
namespace {

// The installed callback, and the kernels' names in the order in which they were first seen.
struct KernelWatch {
  at::CallbackHandle handle = 0;
  // This is a deque so that its strings never move, since the keys of `numbers` point into them.
  std::deque<std::string> names;
  std::unordered_map<std::string_view, int32_t> numbers;

  int32_t number_of(std::string_view name) {
    auto known = numbers.find(name);
    if (known != numbers.end()) return known->second;
    int32_t number = names.size();
    return numbers[names.emplace_back(name)] = number;
  }
};

struct KernelInProgress : at::ObserverContext {};

KernelWatch kernel_watch;

std::unique_ptr<at::ObserverContext> on_kernel(const at::RecordFunction& function) {
  // An event with an operator's name is no kernel. The package calls operators between its kernels, to allocate.
  if (function.operator_name()) return nullptr;
  auto context = std::make_unique<KernelInProgress>();
  // What the kernel calls is part of its time, and is not reported separately.
  at::enableRecordFunction(false);
  tape.cut(kernel_watch.number_of(function.name()));
  return context;
}

void after_kernel(const at::RecordFunction&, at::ObserverContext* context) {
  if (!context) return;
  tape.cut(kBetweenOperators);
  at::enableRecordFunction(true);
}

}  // namespace

extern "C" {

void lb_kernels_start() {
  guarded([] {
    // Only the scope of functions is watched, since the run as a whole is an event in another scope.
    auto callback = at::RecordFunctionCallback(on_kernel, after_kernel).scopes({at::RecordScope::FUNCTION});
    kernel_watch.handle = at::addThreadLocalCallback(callback);
  });
}

void lb_kernels_stop() {
  guarded([] { at::removeCallback(kernel_watch.handle); });
}

const char* lb_kernels_name(size_t number) {
  return guarded([&] { return kernel_watch.names.at(number).c_str(); });
}
}
