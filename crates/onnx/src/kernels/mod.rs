//! Connects what ONNX Runtime ran to what the model's file says. The profiler reports an *event* for each run of a
//! kernel, under a name. These files find the kernel of each event, and the layer and the operator that get each part
//! of the kernel's time. They also list the operator calls from which MACs are counted.

mod attribution;
mod calls;
mod node_names;
mod session_kernels;
mod unoptimised_run;

pub use attribution::{Attributor, KernelPart, OperatorKey};
pub use calls::record_calls;
pub use node_names::profiler_name;
pub use session_kernels::Kernels;
pub use unoptimised_run::UnoptimisedRun;
