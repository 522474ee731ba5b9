// Adds operators to libtorch's dispatcher, for quantized.cpp and experts.cpp. An exported graph may call operators that
// only a Python package defines, and those files implement them in C++. Every implementation takes and returns boxed
// values (`IValue`s), since a typed signature for each would slow the build.
#include <torch/library.h>

namespace {

using Arguments = c10::ArrayRef<IValue>;
using Results = std::vector<IValue>;
// An operator's implementation. It gets every argument of the schema in order, with the defaults filled in.
using Body = Results (*)(Arguments);

// Calls a `Body` on the arguments at the top of the dispatcher's stack, and replaces them with its results.
struct BoxedKernel : c10::OperatorKernel {
  Body body;
  explicit BoxedKernel(Body body) : body(body) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    size_t count = op.schema().arguments().size();
    Results results = body(torch::jit::last(*stack, count));
    torch::jit::drop(*stack, count);
    stack->insert(stack->end(), results.begin(), results.end());
  }
};

// Defines an operator in the namespace `space` for every device, unless a loaded library has already defined it.
void define_operator(const char* space, const std::string& declaration, Body body) {
  c10::FunctionSchema schema = torch::jit::parseSchema(std::string(space) + "::" + declaration);
  if (c10::Dispatcher::singleton().findSchema(schema.operator_name())) return;
  std::string name = c10::toString(schema.operator_name());
  // The library is never freed, since that would remove its operators.
  auto* library = new torch::Library(torch::Library::FRAGMENT, space, std::nullopt, __FILE__, __LINE__);
  library->def(std::move(schema));
  library->impl(name.c_str(), torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd,
                                              torch::CppFunction::makeFromBoxedFunctor(std::make_unique<BoxedKernel>(body))));
}

}  // namespace
