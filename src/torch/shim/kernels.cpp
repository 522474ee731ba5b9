// Puts the kernels of a package that was compiled with kernel profiling on the tape.
namespace {

struct KernelWatch {
  at::CallbackHandle handle = 0;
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
  // The package allocates between its kernels through operators, which have a schema.
  if (function.operator_name()) return nullptr;
  auto context = std::make_unique<KernelInProgress>();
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
    // The run as a whole is an event too, in another scope.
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
