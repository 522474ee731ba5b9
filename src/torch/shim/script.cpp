// Loads and runs TorchScript models, and instruments them so that their layers can be timed. Script modules take no
// hooks, so this makes a copy of the method's graph with every call of a module inlined. The copy gets a mark wherever
// the layer changes, and each mark cuts the tape (see tape.cpp) when it runs. Plain runs use the original method. The
// Rust side is src/torch/script.rs.
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/ir.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/runtime/custom_operator.h>
#include <torch/csrc/jit/runtime/interpreter.h>
#include <torch/csrc/jit/serialization/import.h>

namespace {

namespace jit = torch::jit;

const c10::Symbol kMark = c10::Symbol::fromQualString("latency::mark");

// Registers the operator that a mark in a graph calls. Conservative alias analysis keeps the optimiser from dropping
// marks or moving work across them.
const jit::RegisterOperators mark_operator({jit::Operator(
    "latency::mark(int id) -> ()", [](jit::Stack& stack) { pass_mark(int32_t(jit::pop(stack).toInt())); },
    c10::AliasAnalysisKind::CONSERVATIVE)});

// What a mark in the instrumented graph means.
struct Mark {
  // The layer that the time after the mark belongs to.
  std::string owner;
  // The layers whose calls begin at the mark.
  std::vector<std::string> entered;
  // The calls that led to the owner, outermost first.
  std::vector<jit::SourceRange> callers;
};

// Returns the Python frames that a piece of the graph came from, as text. A loaded graph's ranges point into its
// serialised code, which remembers the Python that made it.
std::string original_frames(const jit::SourceRange& range) {
  auto original = range.findSourceRangeThatGenerated();
  if (!original || !original->source()) return "";
  if (auto place = original->file_line_col(); place) {
    // A trace keeps a whole stack as its text, each frame as "file(line): function".
    std::string text = original->source()->text_str().str();
    if (original->start() == 0 && text.find("): ") < text.find('\n')) return text;
    return c10::str(std::get<0>(*place), "(", std::get<1>(*place), "): \n");
  }
  return original->source()->text_str().str();
}

// Makes the instrumented copy of a method's graph.
class GraphMarker {
 public:
  // The marks by their numbers. Mark 0 is the start of the run.
  std::vector<Mark> marks{{}};
  // The layers that call a module which is known only at run time, and so gets no marks.
  std::vector<std::string> opaque_callers;

  explicit GraphMarker(const jit::Module& root) : root_(root) {
    for (const auto& [name, module] : root.named_modules()) names_.emplace(module._ivalue().get(), name);
  }

  std::shared_ptr<jit::Graph> marked_copy(jit::Function& method) {
    auto graph = jit::toGraphFunction(method).graph()->copy();
    modules_[graph->inputs()[0]] = root_._ivalue();
    inline_layers(graph->nodes().front(), graph->return_node(), "");
    jit::Inline(*graph);
    merge_adjacent_marks(graph->block());
    return graph;
  }

 private:
  // Returns the module that a value of the graph refers to, or null. It follows the chain of attributes from the root,
  // because the graph's call stacks lose the path through containers.
  c10::intrusive_ptr<c10::ivalue::Object> module_of(jit::Value* value) {
    if (auto known = modules_.find(value); known != modules_.end()) return known->second;
    if (value->node()->kind() != c10::prim::GetAttr) return nullptr;
    auto parent = module_of(value->node()->input());
    if (!parent) return nullptr;
    IValue attribute = parent->getAttr(value->node()->s(c10::attr::name));
    return attribute.isModule() ? attribute.toObject() : nullptr;
  }

  jit::Node* create_mark(jit::Node* before, Mark mark) {
    jit::WithInsertPoint at(before);
    jit::Graph& graph = *before->owningGraph();
    jit::Value* id = graph.insertConstant(int64_t(marks.size()));
    marks.push_back(std::move(mark));
    return graph.insertNode(graph.create(kMark, {id}, 0));
  }

  // Inlines every call of a module from `first` up to `end`, in branches and loops too. The nodes belong to `owner`.
  void inline_layers(jit::Node* first, jit::Node* end, const std::string& owner) {
    for (jit::Node *node = first, *next; node != end; node = next) {
      next = node->next();
      for (jit::Block* block : node->blocks()) inline_layers(block->nodes().front(), block->return_node(), owner);
      if (node->kind() == c10::prim::CallMethod) inline_call(node, owner);
    }
  }

  // Replaces the call of a module by its body, between a mark that enters the layer and one that returns to `owner`.
  void inline_call(jit::Node* call, const std::string& owner) {
    auto module = module_of(call->input(0));
    if (!module) {
      if (call->input(0)->type()->is_module()) opaque_callers.push_back(owner);
      return;
    }
    const std::string& name = names_.at(module.get());
    jit::Node* leave = create_mark(call->next(), {owner, {}, callers_});
    callers_.push_back(call->sourceRange());
    jit::Node* enter = create_mark(call, {name, name == owner ? std::vector<std::string>{} : std::vector{name}, callers_});
    jit::Function& method = module->type()->getMethod(call->s(c10::attr::name));
    {
      jit::WithInsertPoint at(call);
      auto results = jit::insertGraph(*call->owningGraph(), *jit::toGraphFunction(method).graph(), call->inputs());
      for (size_t i = 0; i < results.size(); ++i) call->output(i)->replaceAllUsesWith(results[i]);
    }
    call->destroy();
    inline_layers(enter->next(), leave, name);
    callers_.pop_back();
  }

  // Merges marks that have no work between them. Leaving one layer and entering the next is one moment, and needs only
  // one reading of the clock.
  void merge_adjacent_marks(jit::Block* block) {
    auto mark_of = [&](jit::Node* node) -> Mark& { return marks[jit::toIValue(node->input())->toInt()]; };
    jit::Node* previous = nullptr;
    for (jit::Node* node : block->nodes()) {
      for (jit::Block* inner : node->blocks()) merge_adjacent_marks(inner);
      if (node->kind() == kMark) {
        if (previous) {
          auto &earlier = mark_of(previous).entered, &later = mark_of(node).entered;
          later.insert(later.begin(), earlier.begin(), earlier.end());
          previous->destroy();
        }
        previous = node;
      } else if (node->kind() != c10::prim::Constant && node->kind() != c10::prim::GetAttr) {
        previous = nullptr;
      }
    }
  }

  const jit::Module& root_;
  std::vector<jit::SourceRange> callers_;
  std::unordered_map<const c10::ivalue::Object*, std::string> names_;
  std::unordered_map<jit::Value*, c10::intrusive_ptr<c10::ivalue::Object>> modules_;
};

// A loaded model, with one form of its method for each kind of instrumentation.
struct Script {
  jit::Module module;
  // The original method, for plain runs.
  jit::Function* plain;
  // The method with marks, for runs that time layers.
  std::unique_ptr<jit::GraphFunction> instrumented;
  // The graph with marks, for runs that observe operators. It is run without the optimiser, whose fused kernels would
  // hide them.
  std::shared_ptr<jit::Graph> unoptimised;
  // The bytecode of `unoptimised`, which is compiled on first use.
  std::optional<jit::Code> observed;
  // The JSON from `describe_structure`.
  std::string structure;
  std::vector<IValue> parameters;
  std::vector<Mark> marks;
};

void visit_constants(jit::Block* block, const std::function<void(const IValue&)>& visit) {
  for (jit::Node* node : block->nodes()) {
    for (jit::Block* inner : node->blocks()) visit_constants(inner, visit);
    if (node->kind() != c10::prim::Constant) continue;
    if (auto value = jit::toIValue(node->output())) visit(*value);
  }
}

// Returns whether the block calls `torch.jit.fork`.
bool forks(jit::Block* block) {
  for (jit::Node* node : block->nodes()) {
    if (node->kind() == c10::prim::fork || std::any_of(node->blocks().begin(), node->blocks().end(), forks)) return true;
  }
  return false;
}

// Fills `script.parameters`, and returns the layer that owns each. Packed weights and a frozen model's constants are
// not marked as parameters, so any floating or quantised tensor among them that is no scalar is taken for one.
std::vector<std::string> find_parameters(Script& script, bool frozen) {
  std::vector<std::string> owners;
  auto add = [&](const std::string& owner, const IValue& value, bool certain) {
    std::vector<at::Tensor> tensors;
    collect_tensors(value, tensors);
    for (const at::Tensor& tensor : tensors) {
      if (!certain && (tensor.dim() == 0 || !(tensor.is_floating_point() || tensor.is_quantized()))) continue;
      script.parameters.emplace_back(tensor);
      owners.push_back(owner);
    }
  };
  for (const auto& [owner, module] : script.module.named_modules()) {
    for (const at::Tensor& parameter : module.parameters(false)) add(owner, parameter, true);
    for (const IValue& attribute : module.attributes(false)) {
      if (attribute.isCustomClass()) add(owner, attribute, false);
    }
  }
  if (frozen) visit_constants(script.unoptimised->block(), [&](const IValue& value) { add("", value, false); });
  return owners;
}

// Returns the JSON for `ScriptDescription` in src/torch/script.rs.
std::string describe_structure(Script& script, const GraphMarker& marker) {
  bool frozen = !script.module.hasattr("training");
  auto layers = json_array(script.module.named_modules(), [](const jit::NameModule& named) {
    return "[" + json_string(named.name) + "," + json_string(named.value.type()->name()->name()) + "]";
  });
  auto marks = json_array(marker.marks, [](const Mark& mark) {
    return "{\"owner\":" + json_string(mark.owner) + ",\"entered\":" + json_array(mark.entered, json_string) + "}";
  });
  auto arguments = json_array(c10::ArrayRef(script.plain->getSchema().arguments()).slice(1), [](const auto& argument) {
    return json_string(argument.name() + ": " + argument.type()->annotation_str() +
                       (argument.default_value() ? c10::str(" = ", *argument.default_value()) : ""));
  });
  return c10::str("{\"frozen\":", frozen ? "true" : "false", ",\"layers\":", layers, ",\"marks\":", marks,
                  ",\"forks\":", forks(script.unoptimised->block()) ? "true" : "false",
                  ",\"arguments\":", arguments, ",\"opaque_callers\":", json_array(marker.opaque_callers, json_string),
                  ",\"parameter_owners\":", json_array(find_parameters(script, frozen), json_string), "}");
}

// Returns a text that changes when the value does. For a tensor it has the count of writes to it, unless a run in
// inference mode made the tensor.
std::string stamp(const IValue& value) {
  if (value.isTensor()) {
    const at::Tensor& tensor = value.toTensor();
    return c10::str(tensor.unsafeGetTensorImpl(), "@", tensor.defined() && !tensor.is_inference() ? tensor._version() : 0);
  }
  if (value.isList() || value.isTuple() || value.isGenericDict()) return json_array(parts_of(value), stamp);
  return value.isObject() ? "" : describe(value);
}

}  // namespace

extern "C" {

void lb_script_free(Script* script) { delete script; }

Script* lb_script_load(const char* path, const char* method_name, const IValue* device) {
  return guarded([&] {
    auto script = std::make_unique<Script>(Script{jit::load(path, device->toDevice())});
    script->module.eval();
    auto method = script->module.find_method(method_name);
    if (!method) {
      std::vector<std::string> names;
      for (const auto& known : script->module.get_methods()) names.push_back(known.name());
      TORCH_CHECK(false, "the model has no method `", method_name, "`; it has: ", c10::Join(", ", names));
    }
    script->plain = &method->function();
    GraphMarker marker(script->module);
    script->unoptimised = marker.marked_copy(*script->plain);
    script->instrumented = std::make_unique<jit::GraphFunction>("instrumented", script->unoptimised->copy(), nullptr);
    script->instrumented->setSchema(script->plain->getSchema());
    script->structure = describe_structure(*script, marker);
    script->marks = std::move(marker.marks);
    return script.release();
  });
}

const char* lb_script_structure(const Script* script) { return script->structure.c_str(); }

// Returns the Python frames of an outermost call of the last trace, innermost first.
const char* lb_script_frames(const Script* script, size_t call) {
  return guarded([&] {
    std::string frames;
    for (const auto& range : observer.stacks.at(call)) frames += original_frames(range);
    const auto& callers = script->marks.at(observer.calls.at(call).mark).callers;
    for (auto caller = callers.rbegin(); caller != callers.rend(); ++caller) frames += original_frames(*caller);
    return lend(frames);
  });
}

// Returns a JSON array with each attribute's name and stamp, from which Rust tells whether a run changed the model.
const char* lb_script_state(const Script* script) {
  return guarded([&] {
    return lend(json_array(script->module.named_attributes(true), [](const auto& attribute) {
      return "[" + json_string(attribute.name) + "," + json_string(stamp(attribute.value)) + "]";
    }));
  });
}

// Returns a tuple of the parameters, which the script then no longer lists.
IValue* lb_script_take_parameters(Script* script) {
  return boxed([&] { return c10::ivalue::Tuple::create(std::move(script->parameters)); });
}

// Casts the floating tensors to `dtype`. Unlike `Module::to`, this leaves integer buffers alone and reaches a frozen
// model's constants.
void lb_script_cast(Script* script, int32_t dtype) {
  guarded([&] {
    c10::NoGradGuard no_grad;
    auto cast = [&](const IValue& value) {
      std::vector<at::Tensor> tensors;
      if (!value.isObject()) collect_tensors(value, tensors);
      for (at::Tensor& tensor : tensors) {
        if (tensor.is_floating_point()) tensor.set_data(tensor.to(c10::ScalarType(dtype)));
      }
    };
    for (const IValue& attribute : script->module.attributes(true)) cast(attribute);
    visit_constants(script->unoptimised->block(), cast);
  });
}

// Checks the inputs against the method's schema, and returns all of its arguments in order.
IValue* lb_script_bind(const Script* script, const IValue* positional, const IValue* keywords) {
  return boxed([&] {
    const c10::FunctionSchema& schema = script->plain->getSchema();
    jit::Stack stack{script->module._ivalue()};
    for (const IValue& value : parts_of(*positional)) {
      bool expected = stack.size() < schema.arguments().size();
      stack.push_back(expected ? coerce(value, schema.arguments()[stack.size()].type()) : value);
    }
    jit::Kwargs named;
    for (const auto& entry : keywords->toGenericDict()) {
      auto index = schema.argumentIndexWithName(entry.key().toStringRef());
      TORCH_CHECK(index, "it has no argument named `", entry.key().toStringRef(), "`");
      named[entry.key().toStringRef()] = coerce(entry.value(), schema.arguments()[*index].type());
    }
    schema.checkAndNormalizeInputs(stack, named);
    stack.erase(stack.begin());
    return c10::ivalue::Tuple::create(std::move(stack));
  });
}

// Runs the method on what `lb_script_bind` returned. `instrumentation` is the core crate's `Instrumentation` as a
// number: 0 for a plain run, 1 to time layers, and 2 to observe operators too.
IValue* lb_script_run(Script* script, const IValue* arguments, int32_t instrumentation) {
  return boxed([&] {
    jit::Stack stack = arguments->toTupleRef().elements().vec();
    if (instrumentation < 2) {
      // Every caller pays for finding the method and checking its arguments, so the total does too.
      jit::Method method = script->module.get_method(script->plain->name());
      if (instrumentation == 1) return jit::Method(method.raw_owner(), script->instrumented.get())(std::move(stack));
      return method(std::move(stack));
    }
    stack.insert(stack.begin(), script->module._ivalue());
    if (!script->observed) script->observed.emplace(script->unoptimised, "observed");
    jit::InterpreterState(*script->observed).run(stack);
    return jit::pop(stack);
  });
}
}
