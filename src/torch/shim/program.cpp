// The interpreter that runs a `torch.export` graph, for which libtorch has no runner of its own. The Rust code in
// src/torch/export compiles the graph into instructions on numbered registers, and adds them here one by one.
// Operators, defaults and constants are resolved at that point, so a run only moves values and calls the dispatcher.
// The Rust side is src/torch/export/interpreter.rs.
#include <ATen/ScalarOps.h>
#include <ATen/autocast_mode.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <variant>

namespace {

using Register = uint32_t;

// An operand as Rust passes it. The layout must match `RawOperand` in src/torch/export/interpreter.rs.
struct RawOperand {
  const char* name;
  const Register* registers;
  size_t count;
  bool is_list;
};

// An operand that has been matched to the operator's schema.
struct Operand {
  std::vector<Register> registers;
  bool is_list = false;
  // The type of the items, if the schema asks for a list.
  c10::TypePtr element_type;
  bool wants_tensor = false;
};

// The instructions follow. They correspond to `Step` in src/torch/export/steps.rs, with jumps for its branches and
// loops.
struct CallOperator {
  std::optional<c10::OperatorHandle> dispatched;
  // A few operators exist in TorchScript's registry alone.
  jit::Operation registered{nullptr};
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  int32_t site = -1;
};
struct Calculate { Arithmetic function; std::vector<Register> inputs; Register output; };
struct Copy { Register from, to; };
struct Release { Register value; };
struct PassMark { int32_t mark; };
struct Jump { std::optional<Register> unless; size_t target; };
struct Autocast { c10::DeviceType device; std::optional<c10::ScalarType> dtype; bool enabled; };
struct EndAutocast {};

using Instruction = std::variant<CallOperator, Calculate, Copy, Release, PassMark, Jump, Autocast, EndAutocast>;

// Python passes a number for a tensor as a "wrapped number", which does not promote types.
IValue as_tensor(const IValue& value) {
  return value.isScalar() ? IValue(at::native::wrapped_scalar_tensor(value.toScalar())) : value;
}

// Applies an autocast setting until it is destroyed, so that an exception also restores the earlier one.
class AutocastScope {
 public:
  explicit AutocastScope(const Autocast& wanted)
      : before_{wanted.device, at::autocast::get_autocast_dtype(wanted.device),
                at::autocast::is_autocast_enabled(wanted.device)} {
    apply(wanted);
  }
  ~AutocastScope() {
    apply(before_);
    at::autocast::clear_cache();
  }

 private:
  static void apply(const Autocast& state) {
    at::autocast::set_autocast_enabled(state.device, state.enabled);
    if (state.dtype) at::autocast::set_autocast_dtype(state.device, *state.dtype);
  }
  Autocast before_;
};

// A compiled graph, with the registers for one run at a time.
struct Program {
  std::vector<IValue> registers;
  std::vector<bool> is_constant;
  std::vector<Instruction> instructions;

  Register add_register(std::optional<IValue> constant) {
    is_constant.push_back(constant.has_value());
    registers.push_back(constant.value_or(IValue()));
    return registers.size() - 1;
  }

  // Matches what the graph gives to one argument of a schema, or takes the default if `given` is null. An operand that
  // is wholly constant is converted now, so that runs do not have to.
  Operand resolve(const c10::Argument& formal, const RawOperand* given) {
    if (!given) {
      TORCH_CHECK(formal.default_value(), "its argument `", formal.name(), "` is missing");
      return {{add_register(*formal.default_value())}};
    }
    c10::TypePtr type = without_optional(formal.type());
    Operand operand{{given->registers, given->registers + given->count}, given->is_list};
    operand.wants_tensor = type->kind() == c10::TypeKind::TensorType;
    if (auto list = type->cast<c10::ListType>()) {
      operand.element_type = list->getElementType();
      // Python accepts one number for a list of fixed size, such as a stride.
      if (!operand.is_list && formal.N() && registers.at(operand.registers[0]).isInt()) {
        operand.registers.resize(*formal.N(), operand.registers[0]);
        operand.is_list = true;
      }
    }
    TORCH_CHECK(!operand.is_list || operand.element_type, "its argument `", formal.name(), "` is not a list");
    for (Register index : operand.registers) {
      if (!is_constant.at(index)) return operand;
    }
    if (!operand.is_list) return {{add_register(coerce(read(operand), type))}};
    std::vector<IValue> items;
    for (Register index : operand.registers) items.push_back(registers[index]);
    return {{add_register(coerce(c10::ivalue::Tuple::create(std::move(items)), type))}};
  }

  // Returns an operand's current value, in the form that the operator takes.
  IValue read(const Operand& operand) const {
    if (!operand.is_list) {
      const IValue& value = registers[operand.registers[0]];
      return operand.wants_tensor ? as_tensor(value) : value;
    }
    c10::impl::GenericList list(operand.element_type);
    list.reserve(operand.registers.size());
    for (Register index : operand.registers) list.push_back(registers[index]);
    return list;
  }

  // Calls one operator, and moves its results to their registers.
  void call(CallOperator& call, jit::Stack& stack) {
    for (const Operand& input : call.inputs) stack.push_back(read(input));
    if (call.dispatched) call.dispatched->callBoxed(stack);
    else call.registered(stack);
    for (size_t i = 0; i < std::min(call.outputs.size(), stack.size()); ++i) {
      const Operand& output = call.outputs[i];
      for (size_t item = 0; item < output.registers.size(); ++item) {
        registers[output.registers[item]] = output.is_list ? stack[i].toListRef().at(item) : std::move(stack[i]);
      }
    }
    stack.clear();
  }

  // Executes the instructions. Only a run `with_marks` cuts the tape and tells the observer which node is running.
  void run(bool with_marks) {
    jit::Stack stack;
    std::vector<std::unique_ptr<AutocastScope>> autocasts;
    for (size_t next = 0; next < instructions.size();) {
      Instruction& instruction = instructions[next++];
      if (auto* op = std::get_if<CallOperator>(&instruction)) {
        if (with_marks) observer.site = op->site;
        call(*op, stack);
      } else if (auto* release = std::get_if<Release>(&instruction)) {
        registers[release->value] = IValue();
      } else if (auto* mark = std::get_if<PassMark>(&instruction)) {
        if (with_marks) pass_mark(mark->mark);
      } else if (auto* calculate = std::get_if<Calculate>(&instruction)) {
        for (Register index : calculate->inputs) stack.push_back(registers[index]);
        registers[calculate->output] = calculate->function(stack);
        stack.clear();
      } else if (auto* copy = std::get_if<Copy>(&instruction)) {
        registers[copy->to] = registers[copy->from];
      } else if (auto* jump = std::get_if<Jump>(&instruction)) {
        if (!jump->unless || !is_true(registers[*jump->unless])) next = jump->target;
      } else if (auto* autocast = std::get_if<Autocast>(&instruction)) {
        autocasts.push_back(std::make_unique<AutocastScope>(*autocast));
      } else {
        autocasts.pop_back();
      }
    }
  }

  static bool is_true(const IValue& value) {
    return value.isTensor() ? value.toTensor().is_nonzero() : value.toScalar().toBool();
  }
};

// Finds an operator's schema in the dispatcher, or else in TorchScript's registry.
c10::FunctionSchema schema_of(const c10::OperatorName& name) {
  if (auto dispatched = c10::Dispatcher::singleton().findSchema(name)) return dispatched->schema();
  auto registered = jit::findOperatorFor(name);
  TORCH_CHECK(registered,
              "no loaded library defines it; list the one that does in `custom_ops`. If it is defined in Python, put "
              "its body into the graph before saving: program = program.run_decompositions({OPERATOR: FUNCTION})");
  return registered->schema();
}

void append(Program* program, Instruction instruction) {
  guarded([&] { program->instructions.push_back(std::move(instruction)); });
}

}  // namespace

extern "C" {

Program* lb_program_new() { return guarded([] { return new Program(); }); }
// Returns a copy for another thread, which has registers of its own and shares the weights.
Program* lb_program_clone(const Program* program) { return guarded([&] { return new Program(*program); }); }
void lb_program_free(Program* program) { delete program; }

// Adds a register that holds `constant`. If that is null, the register is a variable that runs write to.
Register lb_program_register(Program* program, const IValue* constant) {
  return guarded([&] { return program->add_register(constant ? std::optional(*constant) : std::nullopt); });
}

// Adds a call of an operator, and checks its arguments against the schema.
void lb_program_call(Program* program, const char* name, const char* overload, const RawOperand* inputs,
                     size_t input_count, const RawOperand* outputs, size_t output_count, int32_t site) {
  guarded([&] {
    c10::FunctionSchema schema = schema_of({name, overload});
    CallOperator call{c10::Dispatcher::singleton().findSchema({name, overload})};
    call.site = site;
    if (!call.dispatched) call.registered = jit::findOperatorFor({name, overload})->getOperation();
    std::vector<const RawOperand*> given(schema.arguments().size());
    for (const RawOperand& input : c10::ArrayRef(inputs, input_count)) {
      // An input without a name is matched by its position.
      auto index = *input.name ? schema.argumentIndexWithName(input.name) : std::optional<int>(&input - inputs);
      TORCH_CHECK(index && size_t(*index) < given.size(), "this libtorch's version of it has no argument `", input.name, "`");
      given[*index] = &input;
    }
    for (size_t i = 0; i < given.size(); ++i) call.inputs.push_back(program->resolve(schema.arguments()[i], given[i]));
    for (const RawOperand& output : c10::ArrayRef(outputs, output_count)) {
      call.outputs.push_back({{output.registers, output.registers + output.count}, output.is_list});
    }
    program->instructions.push_back(std::move(call));
  });
}

// Returns a JSON array with the names of the arguments that an operator changes in place.
const char* lb_operator_written(const char* name, const char* overload) {
  return guarded([&] {
    c10::FunctionSchema schema = schema_of({name, overload});
    std::vector<std::string> names;
    for (const c10::Argument& argument : schema.arguments()) {
      if (argument.alias_info() && argument.alias_info()->isWrite()) names.push_back(argument.name());
    }
    return lend(json_array(names, json_string));
  });
}

void lb_program_calculate(Program* program, const char* target, const Register* inputs, size_t count, Register output) {
  guarded([&] { append(program, Calculate{find_arithmetic(target), {inputs, inputs + count}, output}); });
}

void lb_program_copy(Program* program, Register from, Register to) { append(program, Copy{from, to}); }
void lb_program_release(Program* program, Register value) { append(program, Release{value}); }
void lb_program_mark(Program* program, int32_t mark) { append(program, PassMark{mark}); }
void lb_program_end_autocast(Program* program) { append(program, EndAutocast{}); }

// Begins an autocast region. A negative `dtype` keeps the current one.
void lb_program_autocast(Program* program, const IValue* device, int32_t dtype, bool enabled) {
  guarded([&] {
    auto type = dtype < 0 ? std::nullopt : std::optional(c10::ScalarType(dtype));
    append(program, Autocast{device->toDevice().type(), type, enabled});
  });
}

// Adds a jump, and returns its index for `lb_program_land`. With a `condition`, the jump is taken only if that register
// is false.
size_t lb_program_jump(Program* program, const Register* condition) {
  append(program, Jump{condition ? std::optional(*condition) : std::nullopt, 0});
  return program->instructions.size() - 1;
}

size_t lb_program_length(const Program* program) { return program->instructions.size(); }

// Sets the index of the instruction that a jump goes to.
void lb_program_land(Program* program, size_t jump, size_t target) {
  guarded([&] { std::get<Jump>(program->instructions.at(jump)).target = target; });
}

// Puts the tuple of `arguments` in the `inputs` registers, runs the program, and returns a tuple of the `outputs`.
// Those registers are then cleared, so that the results are freed when the caller drops them.
IValue* lb_program_run(Program* program, const IValue* arguments, const Register* inputs, const Register* outputs,
                       size_t output_count, bool with_marks) {
  return boxed([&] {
    for (const IValue& argument : arguments->toTupleRef().elements()) program->registers[*inputs++] = argument;
    program->run(with_marks);
    std::vector<IValue> results;
    for (Register index : c10::ArrayRef(outputs, output_count)) results.push_back(program->registers[index]);
    for (Register index : c10::ArrayRef(outputs, output_count)) {
      if (!program->is_constant[index]) program->registers[index] = IValue();
    }
    return c10::ivalue::Tuple::create(std::move(results));
  });
}
}
