// The C++ shim, which gives the Rust code the parts of libtorch that tch does not cover. Rust calls the functions whose
// names begin with `lb_`. This is the only file that is compiled, and it includes the others, because each separate
// translation unit would parse libtorch's headers again. The order matters, since a file uses what those above it
// define.
#include "boundary.cpp"
#include "values.cpp"
#include "device.cpp"
#include "tape.cpp"
#include "observer.cpp"
#ifdef LATENCY_INTERNALS
#include "operator_list.cpp"
#endif
#include "memory.cpp"
#include "script.cpp"
#include "arithmetic.cpp"
#include "program.cpp"
#include "compiled.cpp"
#include "kernels.cpp"
#include "defining.cpp"
#include "quantized.cpp"
#include "experts.cpp"

// Defines the operators that otherwise exist only in Python packages. A second call does nothing.
extern "C" void lb_define_python_operators() {
  static std::once_flag once;
  guarded([] {
    std::call_once(once, [] {
      quantized::define_pt2e();
      quantized::define_torchao();
      define_experts();
    });
  });
}
