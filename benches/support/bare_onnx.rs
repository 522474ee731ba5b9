//! Runs a model through ONNX Runtime's C API with none of the harness's code, as the reference that `benches/onnx.rs`
//! compares with.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_void};
use std::path::Path;
use std::ptr::null_mut;
use std::time::Instant;

type Handle = *mut c_void;
type Table = *const *const c_void;

/// Calls the function at a place in the API's table, and checks its status.
macro_rules! call {
    ($table:expr, $place:literal $(, $argument:expr => $type:ty)*) => {
        assert!($table.add($place).cast::<unsafe extern "C" fn($($type),*) -> Handle>().read()($($argument),*).is_null())
    };
}

/// The same for one whose last argument receives a handle.
macro_rules! create {
    ($table:expr, $place:literal $(, $argument:expr => $type:ty)*) => {{
        let mut handle = null_mut();
        call!($table, $place $(, $argument => $type)*, &mut handle => *mut Handle);
        handle
    }};
}

/// Each call times one `Run`, on one thread and inputs of ones. Those of rank 4 are floats, and others are tokens.
pub fn runner(library: &Path, model: &Path, shape: &[i64]) -> impl FnMut() -> f64 + use<> {
    let (model, count) = (CString::new(model.to_str().unwrap()).unwrap(), shape.iter().product::<i64>() as usize);
    let is_image = shape.len() == 4;
    // SAFETY: the signatures are those of onnxruntime_c_api.h, and nothing is ever freed but the outputs.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        let base =
            library.get::<unsafe extern "C" fn() -> *const unsafe extern "C" fn(u32) -> Table>(b"OrtGetApiBase\0");
        let table = (*base.unwrap()())(16);
        let (environment, options) =
            (create!(table, 3, 4 => i32, c"bare".as_ptr() => *const c_char), create!(table, 10));
        call!(table, 24, options => Handle, 1 => i32);
        let session = create!(table, 7, environment => Handle, model.as_ptr() => *const c_char, options => Handle);
        let allocator = create!(table, 78);
        let mut inputs = 0;
        call!(table, 30, session => Handle, &mut inputs => *mut usize);
        let input = |index| {
            let element = if is_image { 1 } else { 7 };
            let value = create!(table, 48, allocator => Handle, shape.as_ptr() => *const i64, shape.len() => usize, element => i32);
            match create!(table, 51, value => Handle) {
                data if is_image => std::slice::from_raw_parts_mut(data.cast::<f32>(), count).fill(1.0),
                data => std::slice::from_raw_parts_mut(data.cast::<i64>(), count).fill(1),
            }
            (create!(table, 36, session => Handle, index => usize, allocator => Handle), value)
        };
        let (names, values): (Vec<Handle>, Vec<Handle>) = (0..inputs).map(input).unzip();
        let output_name = create!(table, 37, session => Handle, 0 => usize, allocator => Handle);
        move || {
            let start = Instant::now();
            let output = create!(table, 9, session => Handle, null_mut() => Handle, names.as_ptr() => *const Handle,
                values.as_ptr() => *const Handle, inputs => usize, &output_name => *const Handle, 1 => usize);
            let time = start.elapsed();
            table.add(96).cast::<unsafe extern "C" fn(Handle)>().read()(output);
            time.as_nanos() as f64
        }
    }
}
