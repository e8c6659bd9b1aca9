//! Reads a `VkClearValue`, of which an application sets only the members that count.

use ash::vk::{self, ImageAspectFlags as Aspects};
use embla_driver::api::ClearValue;

/// # Safety
/// The members for `aspects` must be initialised at `value`. With no aspects it may be anything.
pub(super) unsafe fn decode(value: *const vk::ClearValue, aspects: Aspects) -> ClearValue {
    let aspect_of_word = match aspects.contains(Aspects::COLOR) {
        true => &[Aspects::COLOR; 4][..],
        false => &[Aspects::DEPTH, Aspects::STENCIL],
    };
    ClearValue(std::array::from_fn(|nth| match aspect_of_word.get(nth) {
        // SAFETY: the word belongs to one of `aspects`, so it is initialised.
        Some(&aspect) if aspects.contains(aspect) => unsafe { value.cast::<u32>().add(nth).read() },
        _ => 0,
    }))
}
