//! The methods of [`Harness`] that register a model which is written in Rust with tch. The libtorch back end builds
//! such a model in each worker.

use tch::{Tensor, nn};

use crate::harness::Harness;

impl Harness {
    /// Registers a tch module that takes one tensor. It runs with `train` off.
    ///
    /// `build` is called in each worker process, with a path on the profile's device.
    ///
    /// ```no_run
    /// use latency_budget::tch::nn;
    /// use latency_budget::{Harness, layer};
    ///
    /// fn main() -> std::process::ExitCode {
    ///     Harness::new()
    ///         .module("mlp", |path| {
    ///             let fc = nn::linear(path / "fc", 16, 4, Default::default());
    ///             nn::func(move |x| {
    ///                 let _layer = layer("fc");
    ///                 x.apply(&fc)
    ///             })
    ///         })
    ///         .run()
    /// }
    /// ```
    ///
    /// # Panics
    /// If the name is taken.
    pub fn module<M: nn::ModuleT + 'static>(self, name: &str, build: impl Fn(&nn::Path) -> M + 'static) -> Self {
        self.function(name, move |path| {
            let module = build(path);
            move |inputs: &[Tensor]| match inputs {
                [input] => vec![module.forward_t(input, false)],
                _ => panic!("a module takes one input, and the profile gives {}", inputs.len()),
            }
        })
    }

    /// Like [`module`](Self::module), for a closure from any number of tensors to any number.
    pub fn function<F>(mut self, name: &str, build: impl Fn(&nn::Path) -> F + 'static) -> Self
    where
        F: FnMut(&[Tensor]) -> Vec<Tensor> + 'static,
    {
        self.assert_is_free(name);
        self.libtorch.rust_models.insert(name.to_owned(), Box::new(move |path| Box::new(build(path))));
        self
    }
}
