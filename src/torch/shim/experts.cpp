// Defines `transformers::grouped_mm_fallback`, the matrix product of a mixture-of-experts layer. Hugging Face's
// transformers exports the experts as this operator unless they are in bfloat16. Only its Python code defines the
// operator, so such an archive could not run here without this version.
#include <ATen/ops/mm.h>

namespace {

// Multiplies each expert's rows by its matrix. The rows are sorted by expert, and `ends` says where each expert's rows
// end. Rows after the last end give zeros.
Results multiply_by_experts(Arguments x) {
  const at::Tensor &rows = x[0].toTensor(), &experts = x[1].toTensor(), &ends = x[2].toTensor();
  at::Tensor products = rows.new_zeros({rows.size(0), experts.size(2)});
  at::Tensor bounds = ends.to(c10::kCPU, c10::kLong).contiguous();
  const int64_t* end = bounds.const_data_ptr<int64_t>();
  for (int64_t expert = 0; expert < bounds.numel(); ++expert) {
    int64_t start = expert == 0 ? 0 : end[expert - 1];
    if (start == end[expert]) continue;
    at::Tensor part = products.slice(0, start, end[expert]);
    at::mm_out(part, rows.slice(0, start, end[expert]), experts.select(0, expert));
  }
  return {products};
}

void define_experts() {
  define_operator("transformers", "grouped_mm_fallback(Tensor input, Tensor weight, Tensor offs) -> Tensor",
                  multiply_by_experts);
}

}  // namespace
