// Loads and runs AOTInductor packages, which are models that have been compiled to machine code. tch does not cover
// libtorch's loader for them, so this is a thin wrapper around it. The Rust side is src/torch/compiled/package.rs.
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

using Package = torch::inductor::AOTIModelPackageLoader;

extern "C" {

void lb_package_free(Package* package) { delete package; }

// Loads a package onto the device in `handle`, with a runner for each of the `callers` that may call it at once.
Package* lb_package_load(const char* path, const IValue* handle, size_t callers) {
  return guarded([&] {
    c10::Device device = handle->toDevice();
    std::string built_for = Package::load_metadata_from_package(path, "model")["AOTI_DEVICE_KEY"];
    TORCH_CHECK(c10::Device(built_for).type() == device.type(), "the package was compiled for ", built_for,
                " and cannot run on ", device);
    // Without this the compiled code trusts its inputs, and reads past the end of a smaller one.
    setenv("AOTI_RUNTIME_CHECK_INPUTS", "1", 1);
    return new Package(path, "model", false, callers, device.index());
  });
}

// Returns the JSON that describes how the inputs are nested if `which` is 0, and how the outputs are if it is 1.
const char* lb_package_spec(Package* package, size_t which) {
  return guarded([&] { return lend(package->get_call_spec().at(which)); });
}

// Runs the package on the tensors within `arguments`, and returns a list of its outputs.
IValue* lb_package_run(Package* package, const IValue* arguments) {
  return boxed([&] {
    std::vector<at::Tensor> inputs;
    collect_tensors(*arguments, inputs);
    return package->run(inputs);
  });
}
}
