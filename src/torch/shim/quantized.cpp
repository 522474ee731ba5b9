// Implements the quantisation operators of PT2E and torchao that only Python defines, so that an exported model which
// uses them can run here. Each function takes its steps in the same order and the same types as the Python one, since a
// value on a rounding boundary would otherwise land one level off. `Arguments x` holds the arguments of the operator's
// schema in order. The schemas are in `define_pt2e` and `define_torchao`, at the end of the file.
#include <ATen/Dispatch_v2.h>

namespace {
namespace quantized {

using at::Tensor;
using Sizes = std::vector<int64_t>;

// The lowest and the highest quantised value, which the schemas call `quant_min` and `quant_max`.
struct Levels { at::Scalar least, most; };

at::Scalar number(const IValue& value) { return value.isTensor() ? value.toTensor().item() : value.toScalar(); }
// Reads the levels from the two arguments that begin at `first`.
Levels levels_at(Arguments x, size_t first) { return {number(x[first]), number(x[first + 1])}; }
double span(const Levels& levels) { return levels.most.toDouble() - levels.least.toDouble(); }
at::ScalarType type_or(const IValue& type, at::ScalarType other) { return type.isNone() ? other : type.toScalarType(); }
// Casts a narrower float to float32.
Tensor widened(const Tensor& x) { return at::isReducedFloatingType(x.scalar_type()) ? x.to(at::kFloat) : x; }

// Reads levels that are optional. One that the call leaves out is the limit of `type`.
Levels levels_at(Arguments x, size_t first, at::ScalarType type) {
  if (!x[first].isNone() && !x[first + 1].isNone()) return levels_at(x, first);
  Levels whole;
  AT_DISPATCH_V2(type, "quantizing", AT_WRAP([&] {
    whole = {double(std::numeric_limits<scalar_t>::lowest()), double(std::numeric_limits<scalar_t>::max())};
  }), AT_EXPAND(AT_INTEGRAL_TYPES), AT_EXPAND(AT_FLOAT8_TYPES));
  return {x[first].isNone() ? whole.least : number(x[first]), x[first + 1].isNone() ? whole.most : number(x[first + 1])};
}

// Returns the lowest and highest values over `axes`, widened to include zero.
std::pair<Tensor, Tensor> range_of(const Tensor& x, const Sizes& axes, bool keep) {
  return {x.amin(axes, keep).clamp_max(0), x.amax(axes, keep).clamp_min(0)};
}

// Reshapes a vector so that it broadcasts along one `axis` of `x`.
Tensor along(const Tensor& vector, const Tensor& x, const IValue& axis) {
  Sizes sizes(x.dim(), 1);
  sizes.at(c10::maybe_wrap_dim(axis.toInt(), x.dim())) = -1;
  return vector.reshape(sizes);
}

Results quantize_tensor(Arguments x) {
  auto [least, most] = levels_at(x, 3);
  Tensor scaled = widened(x[0].toTensor()).mul(1.0 / number(x[1]).toDouble());
  return {scaled.round().add(number(x[2])).clamp(least, most).to(x[5].toScalarType())};
}

Results dequantize_tensor(Arguments x) {
  return {x[0].toTensor().to(type_or(x[6], at::kFloat)).sub(number(x[2])).mul(number(x[1]))};
}

// Quantises with a scale and a zero point for each channel, and leaves the result as floats.
Tensor channel_levels(const Tensor& input, const Tensor& scales, const Tensor& zeros, Arguments x) {
  auto [least, most] = levels_at(x, 4);
  return input.mul(along(scales, input, x[3]).reciprocal()).round().add(along(zeros, input, x[3])).clamp(least, most);
}

Results quantize_channels(Arguments x) {
  return {channel_levels(widened(x[0].toTensor()), x[1].toTensor(), x[2].toTensor(), x).to(x[6].toScalarType())};
}

Results dequantize_channels(Arguments x) {
  const Tensor& input = x[0].toTensor();
  Tensor centred = x[2].isNone() ? input : input.sub(along(x[2].toTensor(), input, x[3]));
  return {centred.mul(along(x[1].toTensor(), input, x[3])).to(type_or(x[7], at::kFloat))};
}

// Quantises and dequantises at once, which PyTorch calls fake quantisation.
Results round_channels(Arguments x) {
  Tensor input = x[0].toTensor(), scales = x[1].toTensor().to(at::kFloat), zeros = x[2].toTensor().to(at::kInt);
  return {channel_levels(input, scales, zeros, x).sub(along(zeros, input, x[3])).mul(along(scales, input, x[3]))};
}

// Quantises with a scale and a zero point for each row. Unlike the forms above, those for tokens and groups add the
// zero point before they round.
Tensor row_levels(const Tensor& rows, const Tensor& scales, const Tensor& zeros, Arguments x) {
  auto [least, most] = levels_at(x, 3);
  return rows.mul(scales.reciprocal()).add(zeros).round().clamp(least, most).to(x[5].toScalarType());
}

Results quantize_tokens(Arguments x) { return {row_levels(x[0].toTensor(), x[1].toTensor(), x[2].toTensor(), x)}; }

Results dequantize_tokens(Arguments x) {
  return {x[0].toTensor().sub(x[2].toTensor()).mul(x[1].toTensor()).to(x[6].toScalarType())};
}

Tensor column(const IValue& values) { return values.toTensor().reshape({-1, 1}); }
Tensor groups(Arguments x) { return x[0].toTensor().reshape({-1, std::min(x[6].toInt(), x[0].toTensor().size(-1))}); }

Results quantize_groups(Arguments x) {
  return {row_levels(groups(x), column(x[1]), column(x[2]), x).reshape_as(x[0].toTensor())};
}

Results dequantize_groups(Arguments x) {
  Tensor centred = x[2].isNone() ? groups(x) : groups(x).sub(column(x[2]));
  return {centred.mul(column(x[1])).reshape_as(x[0].toTensor()).to(x[7].toScalarType())};
}

// Each `choose_` function computes scales, and zero points where the form has them, from the range of its input.
template <bool symmetric>
Results choose_for_tensor(Arguments x) {
  Levels levels = levels_at(x, 1);
  auto [low, high] = range_of(x[0].toTensor(), {}, false);
  Tensor step = symmetric ? high.maximum(low.neg()).div(span(levels) / 2) : high.sub(low).div(span(levels));
  Tensor scale = step.to(at::kFloat).reshape({1}).clamp_min(x[3].toDouble());
  Tensor zero = symmetric ? scale.new_full({1}, x[4].toScalarType() == at::kByte ? 128 : 0)
                          : low.div(scale).round().neg().add(levels.least).clamp(levels.least, levels.most);
  return {scale.to(at::kDouble), zero.to(at::kLong)};
}

Results choose_for_tokens(Arguments x) {
  TORCH_CHECK(x[1].toScalarType() == at::kChar, "tokens can only be quantized to int8");
  Tensor peak = x[0].toTensor().abs().amax(-1, true);
  Tensor scale = (peak.scalar_type() == at::kHalf ? peak.to(at::kFloat) : peak).clamp_min(1e-5).div(127);
  return {scale, scale.new_zeros(scale.sizes())};
}

Results choose_asymmetric_for_tokens(Arguments x) {
  auto [low, high] = range_of(x[0].toTensor(), {-1}, true);
  Tensor scale = high.sub(low).div(255.0).clamp_min(std::numeric_limits<float>::epsilon());
  Tensor lowest = low.div(scale), highest = high.div(scale);
  Tensor zero = lowest.neg().sub(128).where(lowest.sub(128).add(highest.add(127)).gt(0), highest.neg().add(127));
  return {scale.to(at::kDouble), zero.clamp(-128, 127).round().to(at::kLong)};
}

// The shapes for torchao's operators, which have a scale for each block of a tensor. Every axis is viewed as two: one
// over the blocks, and one within a block.
struct Blocks {
  // These are the input's shape with its axes split, the shape in which scales broadcast against that, the number of
  // blocks along each axis, and the axes that lie within a block.
  Sizes split, of_scales, counts, inner_axes;

  Blocks(const Tensor& input, const Sizes& block) {
    TORCH_CHECK(int64_t(block.size()) == input.dim(), "its block size has another rank than its input");
    for (size_t axis = 0; axis < block.size(); ++axis) {
      TORCH_CHECK(block[axis] > 0, "a block is empty");
      counts.push_back(input.size(axis) / block[axis]);
      split.insert(split.end(), {counts.back(), block[axis]});
      of_scales.insert(of_scales.end(), {counts.back(), 1});
      inner_axes.push_back(2 * axis + 1);
    }
  }

  Tensor each(const IValue& scales) const { return scales.toTensor().reshape(of_scales); }
};

Results quantize_blocks(Arguments x) {
  const Tensor& input = x[0].toTensor();
  Blocks blocks(input, x[1].toIntVector());
  auto [least, most] = levels_at(x, 5, x[4].toScalarType());
  Tensor rounded = input.reshape(blocks.split).mul(blocks.each(x[2]).reciprocal()).round();
  if (!x[3].isNone()) rounded = rounded.add(blocks.each(x[3]));
  return {rounded.clamp(least, most).reshape_as(input).to(x[4].toScalarType())};
}

Results dequantize_blocks(Arguments x) {
  const Tensor& input = x[0].toTensor();
  Blocks blocks(input, x[1].toIntVector());
  Tensor centred = input.reshape(blocks.split).to(x[7].toScalarType());
  if (!x[3].isNone()) centred = centred.sub(blocks.each(x[3]).to(x[7].toScalarType()));
  return {centred.mul(blocks.each(x[2])).reshape_as(input).to(x[7].toScalarType())};
}

Results choose_for_blocks(Arguments x) {
  const Tensor& input = x[0].toTensor();
  Blocks blocks(input, x[2].toIntVector());
  Levels levels = levels_at(x, 4, x[3].toScalarType());
  double least = levels.least.toDouble(), most = levels.most.toDouble();
  double smallest = x[6].toOptional<double>().value_or(input.scalar_type() == at::kHalf ? 0x1p-14 : 0x1p-126);
  auto [low, high] = range_of(input.reshape(blocks.split), blocks.inner_axes, false);
  bool asymmetric = x[1].toStringRef() == "ASYMMETRIC";
  Tensor step = asymmetric                           ? high.sub(low).div(span(levels))
                : x[1].toStringRef() == "SYMMETRIC" ? high.maximum(low.neg()).div(span(levels) / 2)
                                                    : low.div(least).maximum(high.div(most));
  Tensor scale = step.clamp_min(smallest);
  Tensor zero = asymmetric ? low.div(scale).round().neg().add(least).clamp(least, most)
                           : scale.new_full(scale.sizes(), std::trunc((least + most + 1) / 2));
  Sizes kept;
  for (size_t axis = 0; axis < blocks.counts.size(); ++axis) {
    if (x[9].toBool() || blocks.counts[axis] > 1 || input.size(axis) == 1) kept.push_back(blocks.counts[axis]);
  }
  return {scale.reshape(kept).to(type_or(x[7], input.scalar_type())),
          zero.reshape(kept).to(type_or(x[8], asymmetric ? at::kInt : zero.scalar_type()))};
}

// Returns the largest value of a dtype.
double largest(const IValue& type) { return levels_at({IValue(), IValue()}, 0, type.toScalarType()).most.toDouble(); }

Results choose_for_float8(Arguments x) {
  Blocks blocks(x[0].toTensor(), x[1].toIntVector());
  Tensor peak = x[0].toTensor().reshape(blocks.split).abs().amax(blocks.inner_axes);
  if (!x[4].isNone()) peak = peak.clamp_min(x[4].toDouble());
  if (!x[5].isNone()) peak = peak.clamp_max(x[5].toDouble());
  Tensor scale = peak.div(largest(x[2]));
  return {(x[3].toScalarType() == at::kFloat ? scale : scale.log2().round().exp2()).to(at::kFloat)};
}

// Repeats each block's scale along every axis on which the scales would not broadcast against `input`.
Tensor spread(Tensor scale, const Tensor& input) {
  for (int64_t axis = 0; scale.dim() == input.dim() && axis < input.dim(); ++axis) {
    int64_t count = scale.size(axis);
    if (count > 1 && count < input.size(axis)) scale = scale.repeat_interleave(input.size(axis) / count, axis);
  }
  return scale;
}

Results quantize_float8(Arguments x) {
  Tensor scaled = x[0].toTensor().to(at::kFloat).div(spread(x[1].toTensor(), x[0].toTensor()));
  return {scaled.clamp(-largest(x[2]), largest(x[2])).to(x[2].toScalarType())};
}

Results dequantize_float8(Arguments x) {
  return {x[0].toTensor().to(at::kFloat).mul(spread(x[1].toTensor(), x[0].toTensor())).to(x[2].toScalarType())};
}

Results convert(Arguments x) { return {x[0].toTensor().to(x[1].toScalarType(), false, true)}; }

// Defines the operators of PyTorch 2's export quantisation, in the namespace `quantized_decomposed`.
void define_pt2e() {
  auto add = [](const std::string& declaration, Body body) { define_operator("quantized_decomposed", declaration, body); };
  const std::string levels = "int quant_min, int quant_max", typed = levels + ", ScalarType dtype";
  const std::string one = ") -> Tensor", two = ") -> (Tensor, Tensor)", result = ", *, ScalarType? out_dtype=None" + one;
  for (const std::string& form :
       {"(Tensor input, float scale, int zero_point, " + typed,
        ".tensor(Tensor input, Tensor scale, Tensor zero_point, " + typed,
        std::string(".tensor2(Tensor input, Tensor scale, Tensor zero_point, Tensor quant_min, Tensor quant_max, ScalarType dtype")}) {
    add("quantize_per_tensor" + form + one, quantize_tensor);
    add("dequantize_per_tensor" + form + result, dequantize_tensor);
  }
  const std::string scaled = "(Tensor input, Tensor scales, Tensor zero_points, ";
  const std::string maybe_centred = "(Tensor input, Tensor scales, Tensor? zero_points, ";
  add("quantize_per_channel" + scaled + "int axis, " + typed + one, quantize_channels);
  add("dequantize_per_channel" + maybe_centred + "int axis, " + typed + result, dequantize_channels);
  add("fake_quant_per_channel" + scaled + "int axis, " + levels + one, round_channels);
  add("quantize_per_token" + scaled + typed + one, quantize_tokens);
  add("dequantize_per_token" + scaled + typed + ", ScalarType output_dtype" + one, dequantize_tokens);
  add("quantize_per_channel_group" + scaled + typed + ", int group_size" + one, quantize_groups);
  add("dequantize_per_channel_group" + maybe_centred + typed + ", int group_size, ScalarType output_dtype" + one,
      dequantize_groups);
  const std::string for_tensor = ".tensor(Tensor input, " + levels + ", float eps, ScalarType dtype" + two;
  add("choose_qparams" + for_tensor, choose_for_tensor<false>);
  add("choose_qparams_symmetric" + for_tensor, choose_for_tensor<true>);
  const std::string to_type = "(Tensor input, ScalarType dtype";
  add("choose_qparams_per_token" + to_type + two, choose_for_tokens);
  add("choose_qparams_per_token_asymmetric" + to_type + two, choose_asymmetric_for_tokens);
  add("_choose_qparams_per_token_asymmetric_impl" + to_type + two, choose_asymmetric_for_tokens);
  add("convert_element_type.no_fuse" + to_type + one, convert);
  define_operator("prims", "convert_element_type(Tensor a, ScalarType dtype" + one, convert);
}

void define_torchao() {
  auto add = [](const std::string& declaration, Body body) { define_operator("torchao", declaration, body); };
  const std::string blocks = "(Tensor input, int[] block_size, Tensor scale, Tensor? zero_point, ";
  const std::string levels = "Scalar? quant_min=None, Scalar? quant_max=None";
  add("quantize_affine" + blocks + "ScalarType output_dtype, " + levels + ") -> Tensor", quantize_blocks);
  add("dequantize_affine" + blocks + "ScalarType input_dtype, " + levels + ", ScalarType output_dtype=6) -> Tensor",
      dequantize_blocks);
  add("choose_qparams_affine(Tensor? input, str mapping_type, int[] block_size, ScalarType target_dtype, " + levels +
          ", float? eps=None, ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False)"
          " -> (Tensor, Tensor)",
      choose_for_blocks);
  add("choose_scale_float8(Tensor tensor, int[] block_size, ScalarType float8_dtype=24, ScalarType scale_dtype=6, "
      "float? hp_value_lb=None, float? hp_value_ub=None) -> Tensor",
      choose_for_float8);
  add("quantize_affine_float8_non_decomposed(Tensor tensor, Tensor scale, ScalarType float8_dtype=24) -> Tensor",
      quantize_float8);
  add("dequantize_affine_float8_non_decomposed(Tensor tensor, Tensor scale, ScalarType output_dtype=6) -> Tensor",
      dequantize_float8);
}

}  // namespace quantized
}  // namespace
