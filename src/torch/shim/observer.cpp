// Observes the operators that go through libtorch's dispatcher, whatever the model's format, by means of
// `RecordFunction` callbacks. When it traces, it notes each call with its operands' shapes, the calls that it makes,
// and the tensors that pass between calls. When it times, it only puts the outermost calls on the tape (see tape.cpp).
// An outermost call is one that the model made itself. The Rust side is src/torch/observer.rs.
#include <ATen/Parallel.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <unordered_set>

namespace {

// One call of an operator. Its layout must match `RawCall` in src/torch/observer.rs, which describes the fields.
struct Call {
  int32_t signature;
  int32_t depth;
  int32_t mark;
  int32_t site;
};

// An outermost call read or returned a tensor in this storage. The layout must match `RawAccess`.
struct Access {
  size_t call;
  size_t storage;
  int32_t argument;
};

// The `argument` of an access to one of the call's results.
constexpr int32_t kResult = -1;

// One outermost call read a tensor that another returned. The layout must match `RawFlow`.
struct Flow {
  size_t producer;
  size_t consumer;
};

// An outermost call read a trainable tensor. The layout must match `RawWeight`.
struct Weight {
  int32_t mark;
  uintptr_t address;
};

// What `on_call` passes to `on_return`.
struct CallInProgress : at::ObserverContext {
  // The call's index in `Observer::calls`.
  size_t index = 0;
  // The tape's segment in which the operator runs, if the call is `on_tape`.
  size_t segment = 0;
  bool on_tape = false;
  // The JSON of the call's signature so far.
  std::string description;
};

// All that is known of the current or last observed run. The `signatures` and their numbers last from run to run.
struct Observer {
  // A trace follows operators into those they call. Timing does not, as that would slow them.
  bool tracing = false;
  at::CallbackHandle handle = 0;
  // The thread that started the observer.
  std::thread::id owner;
  std::mutex mutex;
  // The message of an exception in a callback, which `lb_observer_stop` reports.
  std::string failure;
  std::vector<Call> calls;
  std::vector<Weight> weights;
  std::vector<Flow> flows;
  // The call that returned each tensor. A stale entry is harmless, since whatever reuses its address is the output of a
  // later call and replaces it.
  std::unordered_map<c10::TensorImpl*, size_t> producers;
  // TorchScript's frames for each call, innermost first.
  std::vector<std::vector<torch::jit::SourceRange>> stacks;
  // The node of an exported graph that is running.
  int32_t site = -1;
  // If this is set, it is called with each tensor that an operator returns, at any depth. memory.cpp uses it.
  std::function<void(const at::Tensor&)> on_output;
  // The callback that watches other threads, and whether it saw an operator.
  at::CallbackHandle handle_elsewhere = 0;
  std::atomic<bool> called_elsewhere = false;
  // The JSON of each distinct combination of an operator and its operands' shapes, by its number.
  std::vector<std::string> signatures;
  std::unordered_map<std::string, int32_t> signature_ids;
  std::vector<Access> accesses;
  std::unordered_map<c10::StorageImpl*, size_t> storage_numbers;
  // The storages by their numbers. Holding a weak reference keeps another storage from getting the same address.
  std::vector<c10::weak_intrusive_ptr<c10::StorageImpl>> storages;

  size_t add_storage(const at::Tensor& tensor) {
    storages.push_back(tensor.storage().getWeakStorageImpl());
    return storage_numbers[tensor.storage().unsafeGetStorageImpl()] = storages.size() - 1;
  }

  void note_access(size_t call, int32_t argument, const at::Tensor& tensor) {
    auto known = storage_numbers.find(tensor.storage().unsafeGetStorageImpl());
    accesses.push_back({call, known == storage_numbers.end() ? add_storage(tensor) : known->second, argument});
  }
};

Observer observer;
thread_local int32_t call_depth = 0;
// Whether this thread is in a callback, whose allocations are not the model's.
thread_local bool in_callback = false;

// Returns the last `own` values. A boxed call reports its caller's whole stack, of which only the top is its own.
c10::ArrayRef<IValue> top(const IValue* values, size_t size, size_t own) {
  TORCH_CHECK(own <= size, "it reported too few values");
  return c10::ArrayRef<IValue>(values + size - own, own);
}

c10::ArrayRef<IValue> inputs_of(const at::RecordFunction& function) {
  return top(function.inputs().data(), function.inputs().size(), function.num_inputs());
}

// Returns the call's outputs, of which there are none if the operator threw.
c10::ArrayRef<IValue> outputs_of(const at::RecordFunction& function) {
  const auto& outputs = function.outputs();
  return top(outputs.data(), outputs.size(), std::min(outputs.size(), function.num_outputs()));
}

// Calls `visit` with each tensor within `values` that has a storage. It skips those of the values that are objects.
template <typename Values, typename Visit>
void visit_stored_tensors(const Values& values, Visit&& visit) {
  std::vector<at::Tensor> tensors;
  for (const IValue& value : values) {
    if (!value.isObject()) collect_tensors(value, tensors);
  }
  for (const at::Tensor& tensor : tensors) {
    if (tensor.has_storage()) visit(tensor);
  }
}

// Records that a trainable tensor was read. For one that was computed beforehand, such as a transposed copy, this
// follows the autograd graph and records the variables that it came from.
void note_weight(const at::Tensor& tensor) {
  auto note = [](const at::TensorBase& variable) {
    observer.weights.push_back({tape.mark, reinterpret_cast<uintptr_t>(variable.storage().data())});
  };
  const at::TensorBase& whole = tensor.is_view() ? tensor._base() : tensor;
  if (!whole.grad_fn()) return note(whole);
  std::vector<torch::autograd::Node*> open{whole.grad_fn().get()};
  std::unordered_set<torch::autograd::Node*> seen;
  while (!open.empty()) {
    torch::autograd::Node* step = open.back();
    open.pop_back();
    if (!step || !seen.insert(step).second) continue;
    if (auto* leaf = dynamic_cast<torch::autograd::AccumulateGrad*>(step)) note(leaf->variable);
    for (const auto& edge : step->next_edges()) open.push_back(edge.function.get());
  }
}

// Returns the start of the JSON for `CallSignature`, which is in the core crate's count/aten/call.rs. `on_return` adds
// the outputs and the inputs' names.
std::string describe_call(const at::RecordFunction& function, const c10::OperatorName& name) {
  auto op = c10::Dispatcher::singleton().findSchemaOrThrow(name.name.c_str(), name.overload_name.c_str());
  auto flag = [](bool value) { return std::string(value ? "true" : "false"); };
  return "{\"name\":" + json_string(name.name) +
         ",\"composite\":" + flag(op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) +
         ",\"elementwise\":" + flag(op.hasTag(at::Tag::pointwise)) +
         ",\"inputs\":" + json_array(inputs_of(function), describe);
}

std::string argument_names(const at::RecordFunction& function) {
  auto schema = function.operator_schema();
  return schema ? json_array(schema->arguments(), [](const auto& it) { return json_string(it.name()); }) : "[]";
}

// Runs the body of a callback under the lock, and keeps any exception for `lb_observer_stop`. libtorch would only log
// it, and an operator would be lost without an error.
template <typename Body>
void observing(Body&& body) {
  std::lock_guard lock(observer.mutex);
  // Describing packed weights runs operators of its own.
  at::RecordFunctionGuard unobserved(false);
  in_callback = true;
  try {
    body();
  } catch (const std::exception& error) {
    observer.failure = error.what();
  }
  in_callback = false;
}

// libtorch calls this before each operator. In a timed run, the callbacks' own time goes into segments of its own.
std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& function) {
  auto name = function.operator_name();
  if (!name) return nullptr;
  auto call = std::make_unique<CallInProgress>();
  call->on_tape = !observer.tracing && std::this_thread::get_id() == observer.owner;
  observing([&] {
    if (call->on_tape) tape.cut(kObserverOverhead);
    call->index = observer.calls.size();
    if (observer.tracing && call_depth == 0) {
      auto frames = torch::jit::currentCallstack();
      observer.stacks.resize(call->index + 1);
      for (const auto& frame : frames) observer.stacks.back().push_back(frame.range);
      auto inputs = inputs_of(function);
      for (size_t argument = 0; argument < inputs.size(); ++argument) {
        visit_stored_tensors(inputs.slice(argument, 1), [&](const at::Tensor& tensor) {
          auto producer = observer.producers.find(tensor.unsafeGetTensorImpl());
          if (producer != observer.producers.end()) observer.flows.push_back({producer->second, call->index});
          observer.note_access(call->index, static_cast<int32_t>(argument), tensor);
          // With gradients on, as in a routine, every activation would look like a weight.
          if (tensor.requires_grad() && c10::InferenceMode::is_enabled()) note_weight(tensor);
        });
      }
    }
    observer.calls.push_back({0, call_depth, tape.mark, observer.site});
    call->description = describe_call(function, *name);
    call->segment = tape.segments.size();
    if (call->on_tape) tape.cut(kObserverOverhead);
  });
  ++call_depth;
  if (call->on_tape) at::enableRecordFunction(false);
  return call;
}

// libtorch calls this after each operator. It completes the call's signature, and gives that a number.
void on_return(const at::RecordFunction& function, at::ObserverContext* context) {
  auto* call = static_cast<CallInProgress*>(context);
  if (!call) return;
  --call_depth;
  if (call->on_tape) at::enableRecordFunction(true);
  observing([&] {
    if (call->on_tape) tape.cut(kObserverOverhead);
    call->description += ",\"outputs\":" + json_array(outputs_of(function), describe);
    auto [known, added] = observer.signature_ids.emplace(call->description, observer.signatures.size());
    if (added) observer.signatures.push_back(call->description + ",\"names\":" + argument_names(function) + "}");
    Call& recorded = observer.calls.at(call->index);
    recorded.signature = known->second;
    if (observer.tracing && call_depth == 0) {
      visit_stored_tensors(outputs_of(function), [&](const at::Tensor& tensor) {
        observer.producers[tensor.unsafeGetTensorImpl()] = call->index;
        observer.note_access(call->index, kResult, tensor);
      });
    }
    if (observer.on_output) visit_stored_tensors(outputs_of(function), observer.on_output);
    if (call->on_tape) {
      tape.segments.at(call->segment).signature = known->second;
      tape.cut(kBetweenOperators);
    }
  });
}

// Notes an operator on any thread but the owner. libtorch's own thread pool does not count, since it works within an
// operator that the owner called.
std::unique_ptr<at::ObserverContext> on_call_anywhere(const at::RecordFunction&) {
  if (std::this_thread::get_id() != observer.owner && !at::in_parallel_region()) observer.called_elsewhere = true;
  return nullptr;
}

}  // namespace

extern "C" {

// Starts to observe this thread. If `followed` is null, the observer times. Otherwise it traces, and the storages of
// the tensors in `followed` get the first numbers.
void lb_observer_start(const IValue* followed) {
  guarded([&] {
    observer.tracing = followed != nullptr;
    observer.owner = std::this_thread::get_id();
    observer.calls.clear();
    observer.weights.clear();
    observer.flows.clear();
    observer.producers.clear();
    observer.stacks.clear();
    observer.site = -1;
    observer.accesses.clear();
    observer.storage_numbers.clear();
    observer.storages.clear();
    observer.failure.clear();
    call_depth = 0;
    if (followed) {
      visit_stored_tensors(std::vector{*followed}, [](const at::Tensor& tensor) { observer.add_storage(tensor); });
    }
    observer.handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_call, on_return)
                                                     .needsInputs(true)
                                                     .needsOutputs(true)
                                                     .scopes({at::RecordScope::FUNCTION}));
  });
}

void lb_observer_stop() {
  guarded([&] {
    at::removeCallback(observer.handle);
    TORCH_CHECK(observer.failure.empty(), "could not observe an operator: ", observer.failure);
  });
}

const Call* lb_observer_calls(size_t* count) {
  *count = observer.calls.size();
  return observer.calls.data();
}

const Access* lb_observer_accesses(size_t* count) {
  *count = observer.accesses.size();
  return observer.accesses.data();
}

const Weight* lb_observer_weights(size_t* count) {
  *count = observer.weights.size();
  return observer.weights.data();
}

const Flow* lb_observer_flows(size_t* count) {
  *count = observer.flows.size();
  return observer.flows.data();
}

// Starts to watch for operators on other threads, which the observer itself cannot see.
void lb_elsewhere_start() {
  guarded([] {
    observer.owner = std::this_thread::get_id();
    observer.called_elsewhere = false;
    observer.handle_elsewhere =
        at::addGlobalCallback(at::RecordFunctionCallback(on_call_anywhere).scopes({at::RecordScope::FUNCTION}));
  });
}

// Stops watching, and returns whether another thread called an operator.
bool lb_elsewhere_stop() {
  guarded([] { at::removeCallback(observer.handle_elsewhere); });
  return observer.called_elsewhere;
}

size_t lb_observer_signature_count() { return observer.signatures.size(); }

const char* lb_observer_signature(size_t index) {
  return guarded([&] { return observer.signatures.at(index).c_str(); });
}
}
