// Lists every operator that libtorch's dispatcher has. The tests in src/torch/count_tests use the list to find
// operators that the counting formulas do not know. Users' builds leave this file out.
#include <ATen/core/dispatch/Dispatcher.h>

// Returns a JSON array with a `CallSignature` for each overload, without operands. That type is in the core crate's
// count/aten/call.rs.
extern "C" const char* lb_operator_list() {
  return guarded([] {
    auto& dispatcher = c10::Dispatcher::singleton();
    std::vector<c10::OperatorHandle> operators;
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
      if (auto op = dispatcher.findSchema(name)) operators.push_back(*op);
    }
    return lend(json_array(operators, [](const c10::OperatorHandle& op) {
      auto flag = [](bool value) { return std::string(value ? "true" : "false"); };
      return "{\"name\":" + json_string(op.schema().name()) +
             ",\"composite\":" + flag(op.hasKernelForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd)) +
             ",\"elementwise\":" + flag(op.hasTag(at::Tag::pointwise)) + ",\"inputs\":[],\"outputs\":[],\"names\":" +
             json_array(op.schema().arguments(), [](const auto& it) { return json_string(it.name()); }) + "}";
    }));
  });
}
