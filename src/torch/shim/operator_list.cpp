// Lists the dispatcher's operators, so that a test can find those that the counts do not know.
#include <ATen/core/dispatch/Dispatcher.h>

// Each is a `CallSignature` of src/torch/count/mod.rs, without operands.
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
