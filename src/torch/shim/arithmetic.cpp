// Does Python's arithmetic for an exported graph. A graph with dynamic shapes computes sizes with Python functions,
// such as `_operator.floordiv`, which are no operators of libtorch. program.cpp looks up each of them here when the
// graph is loaded. The results follow Python's rules, so `//` rounds down and `/` gives a float.
namespace {

using Operands = std::vector<IValue>;
using Arithmetic = IValue (*)(const Operands&);

double as_float(const IValue& value) { return value.toScalar().toDouble(); }
int64_t as_int(const IValue& value) { return value.toScalar().toLong(); }

// Applies `operation` to two floats if either operand is one, and otherwise to two integers.
template <typename Operation>
IValue binary(const Operands& x, Operation operation) {
  if (x.at(0).isDouble() || x.at(1).isDouble()) return operation(as_float(x[0]), as_float(x[1]));
  return operation(as_int(x[0]), as_int(x[1]));
}

// Divides and rounds towards minus infinity, where C++ would round towards zero.
template <typename Number>
Number floor_divide(Number a, Number b) {
  TORCH_CHECK(b != 0, "division by zero");
  if constexpr (std::is_integral_v<Number>) return a / b - (a % b != 0 && (a < 0) != (b < 0));
  else return std::floor(a / b);
}

IValue power(const Operands& x) {
  double result = std::pow(as_float(x.at(0)), as_float(x.at(1)));
  bool whole = x[0].isInt() && x[1].isInt() && x[1].toInt() >= 0;
  return whole ? IValue(int64_t(std::llround(result))) : IValue(result);
}

// Returns the result of a bitwise operation as a bool if both operands are bools, and otherwise as an integer.
IValue bits_like(const Operands& x, int64_t bits) {
  return x[0].isBool() && x[1].isBool() ? IValue(bits != 0) : IValue(bits);
}

IValue append_to_list(const Operands& x) {
  x.at(0).toTensorList().push_back(x.at(1).toTensor());
  return x[0];
}

// Casts a tensor to the common type of its own dtype and the one in the second operand.
IValue promote(const Operands& x) {
  if (!x.at(0).isTensor()) return x[0];
  return x[0].toTensor().to(c10::promoteTypes(x[0].toTensor().scalar_type(), x.at(1).toScalarType()));
}

#define BINARY(expression) [](const Operands& x) { return binary(x, [](auto a, auto b) { return expression; }); }
#define OPERATION(expression) [](const Operands& x) { return IValue(expression); }

// Returns the function for a node's target, or throws if there is none.
Arithmetic find_arithmetic(const std::string& target) {
  static const std::unordered_map<std::string, Arithmetic> table{
      {"_operator.add", BINARY(a + b)},
      {"_operator.sub", BINARY(a - b)},
      {"_operator.mul", BINARY(a * b)},
      {"_operator.truediv", BINARY(double(a) / double(b))},
      {"_operator.floordiv", BINARY(floor_divide(a, b))},
      {"_operator.mod", BINARY(a - b * floor_divide(a, b))},
      {"_operator.pow", power},
      {"_operator.eq", BINARY(a == b)},
      {"_operator.ne", BINARY(a != b)},
      {"_operator.lt", BINARY(a < b)},
      {"_operator.le", BINARY(a <= b)},
      {"_operator.gt", BINARY(a > b)},
      {"_operator.ge", BINARY(a >= b)},
      {"_operator.neg", OPERATION(binary({int64_t(0), x.at(0)}, std::minus<>()))},
      {"_operator.pos", OPERATION(x.at(0))},
      {"_operator.and_", OPERATION(bits_like(x, as_int(x.at(0)) & as_int(x.at(1))))},
      {"_operator.or_", OPERATION(bits_like(x, as_int(x.at(0)) | as_int(x.at(1))))},
      {"_operator.lshift", OPERATION(as_int(x.at(0)) << as_int(x.at(1)))},
      {"_operator.rshift", OPERATION(as_int(x.at(0)) >> as_int(x.at(1)))},
      {"math.trunc", OPERATION(int64_t(as_float(x.at(0))))},
      {"math.floor", OPERATION(int64_t(std::floor(as_float(x.at(0)))))},
      {"math.ceil", OPERATION(int64_t(std::ceil(as_float(x.at(0)))))},
      {"torch.sym_int", OPERATION(int64_t(as_float(x.at(0))))},
      {"torch.sym_float", OPERATION(as_float(x.at(0)))},
      {"torch.sym_not", OPERATION(!x.at(0).toBool())},
      {"torch.sym_ite", OPERATION(x.at(0).toBool() ? x.at(1) : x.at(2))},
      {"torch.sym_max", BINARY(std::max(a, b))},
      {"torch.sym_min", BINARY(std::min(a, b))},
      {"torch.sym_sqrt", OPERATION(std::sqrt(as_float(x.at(0))))},
      {"torch._sym_sqrt", OPERATION(std::sqrt(as_float(x.at(0))))},
      // The last three are not Python's. The compiler in src/torch/export uses them for `scan` and `out_dtype`.
      {"new list", OPERATION(c10::List<at::Tensor>())},
      {"append", append_to_list},
      {"promote", promote},
  };
  auto found = table.find(target);
  TORCH_CHECK(found != table.end(), "it is not supported");
  return found->second;
}

#undef BINARY
#undef OPERATION

}  // namespace
