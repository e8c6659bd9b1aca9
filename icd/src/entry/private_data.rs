//! Private data: the application's own values on our objects.

use std::sync::PoisonError;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::{prelude::VkResult, vk};

use super::Device;
use crate::ffi::{Callbacks, In, Out, Parent, private_data};

/// A number that is never used again, so a new slot finds no old slot's values.
pub(crate) struct Slot(u64);

pub(crate) fn create_slot(
    device: Parent<Device>,
    _: In<vk::PrivateDataSlotCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::PrivateDataSlot>,
) -> VkResult<()> {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    device.create(Slot(NEXT.fetch_add(1, Ordering::Relaxed)), callbacks, out)
}

pub(crate) fn set(
    _: &Device,
    _: vk::ObjectType,
    object: u64,
    slot: &Slot,
    value: u64,
) -> VkResult<()> {
    // SAFETY: `objectHandle` must be the device or a live child of it, all of which have shells.
    let values = unsafe { private_data(object) };
    values.lock().unwrap_or_else(PoisonError::into_inner).insert(slot.0, value);
    Ok(())
}

pub(crate) fn get(_: &Device, _: vk::ObjectType, object: u64, slot: &Slot, out: Out<u64>) {
    // SAFETY: `objectHandle` must be the device or a live child of it, all of which have shells.
    let values = unsafe { private_data(object) }.lock().unwrap_or_else(PoisonError::into_inner);
    out.set(values.get(&slot.0).copied().unwrap_or(0));
}
