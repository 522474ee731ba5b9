// Adds operators to the dispatcher. They take boxed values, since each typed one would slow the build.
#include <torch/library.h>

namespace {

using Arguments = c10::ArrayRef<IValue>;
using Results = std::vector<IValue>;
using Body = Results (*)(Arguments);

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

// Unless a library already has.
void define_operator(const char* space, const std::string& declaration, Body body) {
  c10::FunctionSchema schema = torch::jit::parseSchema(std::string(space) + "::" + declaration);
  if (c10::Dispatcher::singleton().findSchema(schema.operator_name())) return;
  std::string name = c10::toString(schema.operator_name());
  // Freeing a library would take its operators away.
  auto* library = new torch::Library(torch::Library::FRAGMENT, space, std::nullopt, __FILE__, __LINE__);
  library->def(std::move(schema));
  library->impl(name.c_str(), torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd,
                                              torch::CppFunction::makeFromBoxedFunctor(std::make_unique<BoxedKernel>(body))));
}

}  // namespace
