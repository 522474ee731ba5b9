//! Moves tensors to a device and casts them, so that those which shared memory before still share it afterwards.
//!
//! A model's tied weights, and a buffer with a view of it, are separate tensors on one storage. Moving each by itself
//! would give each a copy, and a write through one would no longer show in the other.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;

use anyhow::Result;
use tch::{Device, Tensor};

use super::element::ElementType;
use super::ffi::Pointer;
use super::value::Value;
use super::weights::place;

unsafe extern "C" {
    fn lb_tensor_storage(tensor: *const c_void, offset: *mut i64) -> Pointer;
}

/// Places tensors, and remembers where each storage has gone. It knows a storage by its address, so the tensors that it
/// is given must outlive it.
#[derive(Default)]
pub struct Placer {
    /// Each placed storage is keyed by its original address, the number of its element type and its new device.
    storages: HashMap<(*mut c_void, i32, Device), Tensor>,
}

impl Placer {
    /// Returns `tensor` on `device`, and cast to `cast` if it is floating.
    pub fn place(&mut self, tensor: &Tensor, device: Device, cast: Option<ElementType>) -> Result<Tensor> {
        let element = ElementType::of(tensor);
        let stays = tensor.device() == device && cast.is_none_or(|cast| cast == element || !element.is_float());
        if stays || tensor.numel() == 0 {
            return place(tensor, device, cast);
        }
        let mut offset = 0;
        // SAFETY: the tensor outlives the call, which returns a new value.
        let storage = unsafe { Value::adopt(lb_tensor_storage(tensor.as_ptr().cast(), &mut offset)) }?.only_tensor()?;
        let placed = match self.storages.entry((storage.data_ptr(), element.number(), device)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(place(&storage, device, cast)?),
        };
        Ok(placed.f_as_strided(tensor.size(), tensor.stride(), offset)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn views_of_one_storage_still_share_it_once_they_have_moved() {
        let whole = Tensor::arange(6, (tch::Kind::Float, Device::Cpu)).view([2, 3]);
        let originals = [whole.get(1), whole.tr(), whole.copy()];
        let mut placer = Placer::default();
        let place = |tensor| placer.place(tensor, Device::Cpu, ElementType::named("float64")).unwrap();
        let [mut row, transposed, apart] = originals.each_ref().map(place);
        drop(row.neg_());
        let values = |tensor: &Tensor| Vec::<f64>::try_from(tensor.reshape([-1])).unwrap();
        assert_eq!(values(&transposed), [0.0, -3.0, 1.0, -4.0, 2.0, -5.0]);
        assert_eq!((values(&apart), apart.kind()), (vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0], tch::Kind::Double));
    }
}
