//! The wording that is shared by several messages about an AOTInductor package. The same problem can be found when the
//! package is loaded or when it is first instrumented, and should read the same either way.

use std::path::Path;

use latency_budget_core::util::files::shortened;

pub const NOT_PROFILED: &str = "the package does not report its kernels; compile it with \
    inductor_configs={\"cpp.enable_kernel_profile\": True, \"trace.provenance_tracking_level\": 1}";

/// Names the archive that the package is said to be compiled from.
pub fn archive_name(archive: &Path) -> String {
    format!("{}, which `compiled_from` names", shortened(archive).display())
}

pub fn not_compiled_from(archive: &Path) -> String {
    format!("the package was not compiled from {}", archive_name(archive))
}
