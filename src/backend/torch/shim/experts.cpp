// Unless they are in bfloat16, transformers exports a mixture's experts as an operator that only its Python defines.
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/mm.h>
#include <torch/library.h>

#include <mutex>

namespace {

// The rows up to each of `ends` meet the next expert's matrix. Any that are left over give zeros.
at::Tensor multiply_by_experts(const at::Tensor& rows, const at::Tensor& experts, const at::Tensor& ends) {
  at::Tensor products = rows.new_zeros({rows.size(0), experts.size(2)});
  at::Tensor bounds = ends.to(c10::kCPU, c10::kLong).contiguous();
  const int64_t* end = bounds.const_data_ptr<int64_t>();
  for (int64_t expert = 0; expert < bounds.numel(); ++expert) {
    int64_t start = expert == 0 ? 0 : end[expert - 1];
    if (start == end[expert]) continue;
    at::Tensor part = products.slice(0, start, end[expert]);
    at::mm_out(part, rows.slice(0, start, end[expert]), experts.select(0, expert));
  }
  return products;
}

}  // namespace

extern "C" void lb_define_experts() {
  guarded([] {
    static std::mutex defining;
    std::lock_guard lock(defining);
    if (c10::Dispatcher::singleton().findSchema({"transformers::grouped_mm_fallback", ""})) return;
    // Never freed, as that would remove the operator.
    auto* library = new torch::Library(torch::Library::FRAGMENT, "transformers", std::nullopt, __FILE__, __LINE__);
    library->def("grouped_mm_fallback(Tensor input, Tensor weight, Tensor offs) -> Tensor",
                 torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, TORCH_FN(multiply_by_experts)));
  });
}
