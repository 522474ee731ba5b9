pub use super::kernels::name_in_a_profile; // MOVED
