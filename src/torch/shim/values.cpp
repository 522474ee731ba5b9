// Builds, converts and describes the values that models take and return. Each is an `IValue`, libtorch's type for any
// value, which Rust holds by a pointer. Descriptions go to Rust as JSON, and the helpers that write it are here too.
// The Rust side is src/torch/value.rs.
#include <ATen/core/function.h>
#include <ATen/core/ivalue.h>
#include <ATen/core/jit_type.h>
#include <ATen/core/Tensor.h>
#include <caffe2/serialize/in_memory_adapter.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include <cmath>
#include <sstream>

using c10::IValue;

namespace {

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (unsigned char c : text) {
    char escaped[8];
    std::snprintf(escaped, sizeof escaped, "\\u%04x", c);
    out += (c < 0x20 || c == '"' || c == '\\') ? std::string(escaped) : std::string(1, c);
  }
  return out + '"';
}

// Returns a JSON array, for which `write` turns each item into JSON.
template <typename Items, typename Write>
std::string json_array(const Items& items, Write&& write) {
  std::string out = "[";
  for (const auto& item : items) {
    out += (out.size() > 1 ? "," : "") + write(item);
  }
  return out + ']';
}

std::string json_ints(c10::IntArrayRef numbers) {
  return json_array(numbers, [](int64_t number) { return std::to_string(number); });
}

// Returns the items of a container, or the attributes of an object. Packed weights, such as quantised ones, are
// unpacked.
std::vector<IValue> parts_of(const IValue& value) {
  if (value.isList()) return value.toListRef().vec();
  if (value.isTuple()) return value.toTupleRef().elements().vec();
  std::vector<IValue> parts;
  if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) parts.push_back(entry.value());
  } else if (value.isCustomClass()) {
    for (const char* name : {"unpack", "__getstate__"}) {
      if (auto* method = value.toObjectRef().type()->findMethod(name)) return {(*method)({value})};
    }
  } else if (value.isObject()) {
    return value.toObjectRef().slots();
  }
  return parts;
}

// Appends every tensor within `value`, depth first.
void collect_tensors(const IValue& value, std::vector<at::Tensor>& tensors) {
  if (value.isTensor() && value.toTensor().defined()) tensors.push_back(value.toTensor());
  for (const IValue& part : parts_of(value)) collect_tensors(part, tensors);
}

// Returns the name of a variant of the core crate's `model::Layout`.
const char* layout_of(const at::Tensor& tensor) {
  if (tensor.layout() != c10::kStrided) return "Special";
  if (tensor.is_contiguous()) return "Contiguous";
  if (tensor.is_contiguous(c10::MemoryFormat::ChannelsLast) || tensor.is_contiguous(c10::MemoryFormat::ChannelsLast3d)) {
    return "ChannelsLast";
  }
  return tensor.is_non_overlapping_and_dense() ? "Transposed" : "Strided";
}

std::string describe_tensor(const at::Tensor& tensor) {
  if (!tensor.defined()) return "\"None\"";
  if (tensor.is_nested()) {
    at::Tensor sizes = tensor._nested_tensor_size().contiguous();
    return "{\"Ragged\":" + json_array(c10::irange(sizes.size(0)), [&](int64_t row) {
             return json_ints({sizes.const_data_ptr<int64_t>() + row * sizes.size(1), size_t(sizes.size(1))});
           }) + "}";
  }
  return "{\"Tensor\":{\"shape\":" + json_ints(tensor.sizes()) + ",\"layout\":" + json_string(layout_of(tensor)) +
         ",\"dtype\":" + json_string(c10::getDtypeNames(tensor.scalar_type()).first) + "}}";
}

// Returns the JSON form of the core crate's `model::Operand`.
std::string describe(const IValue& value) {
  if (value.isNone()) return "\"None\"";
  if (value.isTensor()) return describe_tensor(value.toTensor());
  if (value.isBool()) return value.toBool() ? "{\"Bool\":true}" : "{\"Bool\":false}";
  if (value.isInt()) return "{\"Int\":" + std::to_string(value.toInt()) + "}";
  if (value.isString()) return "{\"Text\":" + json_string(value.toStringRef()) + "}";
  if (value.isDouble() && std::isfinite(value.toDouble())) {
    char number[32];
    std::snprintf(number, sizeof number, "%.17g", value.toDouble());
    return std::string("{\"Float\":") + number + "}";
  }
  if (value.isGenericDict()) {
    return "{\"Dict\":" + json_array(value.toGenericDict(), [](const auto& entry) {
             const IValue& key = entry.key();
             return "[" + json_string(key.isString() ? key.toStringRef() : c10::str(key)) + "," +
                    describe(entry.value()) + "]";
           }) + "}";
  }
  if (value.isList() || value.isTuple() || value.isObject()) {
    return "{\"List\":" + json_array(parts_of(value), describe) + "}";
  }
  return "\"Opaque\"";
}

c10::TypePtr without_optional(const c10::TypePtr& type) {
  auto optional = type->cast<c10::OptionalType>();
  return optional ? optional->getElementType() : type;
}

// Gives untyped containers and whole numbers the type that a schema asks for, as Python's bindings
// do. What cannot be converted comes back unchanged, for the schema check to name.
IValue coerce(const IValue& value, const c10::TypePtr& declared) {
  c10::TypePtr type = without_optional(declared);
  if (type->kind() == c10::TypeKind::FloatType && value.isInt()) return double(value.toInt());
  bool sequence = value.isList() || value.isTuple();
  auto fitting = [](const IValue& part, const c10::TypePtr& wanted) {
    IValue converted = coerce(part, wanted);
    TORCH_CHECK(converted.type()->isSubtypeOf(*wanted), "expected ", wanted->repr_str(), " but found ",
                converted.type()->repr_str());
    return converted;
  };
  if (auto list = type->cast<c10::ListType>(); list && sequence) {
    c10::impl::GenericList typed(list->getElementType());
    for (const IValue& part : parts_of(value)) typed.push_back(fitting(part, list->getElementType()));
    return typed;
  }
  if (auto tuple = type->cast<c10::TupleType>(); tuple && sequence) {
    std::vector<IValue> parts = parts_of(value);
    if (parts.size() != tuple->elements().size()) return value;
    for (size_t i = 0; i < parts.size(); ++i) parts[i] = coerce(parts[i], tuple->elements()[i]);
    return tuple->name() ? c10::ivalue::Tuple::createNamed(std::move(parts), tuple)
                         : c10::ivalue::Tuple::create(std::move(parts));
  }
  if (auto dict = type->cast<c10::DictType>(); dict && value.isGenericDict()) {
    c10::impl::GenericDict typed(dict->getKeyType(), dict->getValueType());
    for (const auto& entry : value.toGenericDict()) {
      typed.insert(fitting(entry.key(), dict->getKeyType()), fitting(entry.value(), dict->getValueType()));
    }
    return typed;
  }
  return value;
}

std::vector<IValue> gather(const IValue* const* items, size_t count) {
  std::vector<IValue> values;
  for (size_t i = 0; i < count; ++i) values.push_back(*items[i]);
  return values;
}

// Runs `make` under `guarded`, and returns its result as a new value for Rust to own.
template <typename Make>
IValue* boxed(Make&& make) {
  return guarded([&] { return new IValue(make()); });
}

}  // namespace

extern "C" {

void lb_value_free(IValue* value) { delete value; }
IValue* lb_value_none() { return boxed([] { return IValue(); }); }
IValue* lb_value_bool(bool value) { return boxed([&] { return value; }); }
IValue* lb_value_int(int64_t value) { return boxed([&] { return value; }); }
IValue* lb_value_float(double value) { return boxed([&] { return value; }); }
IValue* lb_value_complex(double real, double imaginary) {
  return boxed([&] { return c10::complex<double>(real, imaginary); });
}
IValue* lb_value_text(const char* text) { return boxed([&] { return std::string(text); }); }
IValue* lb_value_device(const char* name) { return boxed([&] { return c10::Device(name); }); }
IValue* lb_value_tensor(const at::Tensor* tensor) { return boxed([&] { return *tensor; }); }
IValue* lb_value_copy(const IValue* value) { return boxed([&] { return value->deepcopy(); }); }

IValue* lb_value_tuple(const IValue* const* items, size_t count) {
  return boxed([&] { return c10::ivalue::Tuple::create(gather(items, count)); });
}

// Makes a dictionary from `items`, in which keys and values alternate.
IValue* lb_value_dict(const IValue* const* items, size_t count) {
  return boxed([&] {
    c10::impl::GenericDict dict(c10::StringType::get(), c10::AnyType::get());
    for (size_t i = 0; i + 1 < count; i += 2) dict.insert(*items[i], *items[i + 1]);
    return dict;
  });
}

// Reads what `torch.save` wrote. The tensors go to the CPU, whichever device they were saved from.
IValue* lb_value_unpickle(const char* bytes, size_t size) {
  return boxed([&] {
    caffe2::serialize::PyTorchStreamReader reader(std::make_shared<caffe2::serialize::MemoryReadAdapter>(bytes, size));
    return torch::jit::readArchiveAndTensors("data", "", "", std::nullopt, std::nullopt, c10::kCPU, reader);
  });
}

const char* lb_value_describe(const IValue* value) {
  return guarded([&] { return lend(describe(*value)); });
}

// This function and the next two refer to a dtype by libtorch's number, since tch has no names for some dtypes.
int32_t lb_tensor_type(const at::Tensor* tensor) { return int32_t(tensor->scalar_type()); }

IValue* lb_tensor_cast(const at::Tensor* tensor, int32_t type) {
  return boxed([&] { return tensor->to(c10::ScalarType(type)); });
}

IValue* lb_tensor_reinterpret(const at::Tensor* tensor, int32_t type) {
  return boxed([&] { return tensor->view(c10::ScalarType(type)); });
}

// Returns the whole storage that `tensor` is a view of, as a vector of its dtype, and sets `offset` to where the view
// begins.
IValue* lb_tensor_storage(const at::Tensor* tensor, int64_t* offset) {
  return boxed([&] {
    *offset = tensor->storage_offset();
    return tensor->as_strided({int64_t(tensor->storage().nbytes() / tensor->itemsize())}, {1}, 0);
  });
}

// Hands each tensor within `value` to `take`, which then owns it.
void lb_value_tensors(const IValue* value, void* sink, void (*take)(void*, at::Tensor*)) {
  guarded([&] {
    std::vector<at::Tensor> tensors;
    collect_tensors(*value, tensors);
    for (at::Tensor& tensor : tensors) take(sink, new at::Tensor(std::move(tensor)));
  });
}
}
