//! TorchScript, torch.export archives, AOTInductor packages and models written with tch, on the real libtorch.

mod compiled_packages;
mod counts;
mod counts_of_rust_code;
mod counts_of_special_operators;
mod cuda_drivers;
mod devices;
mod export_features;
mod fetching_libtorch;
mod inputs;
mod out_of_memory;
mod parity;
mod refused_files;
mod timing;
