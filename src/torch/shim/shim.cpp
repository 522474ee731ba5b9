// What tch cannot do. One translation unit, because each would parse libtorch's headers again.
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
