//! The one heap and its memory types.

use ash::vk;

use crate::resource::Heap;

type Flags = vk::MemoryPropertyFlags;

/// All types are the same system memory. The first is never mapped, so the driver may remember
/// what it has read there, such as index ranges. The last has no pages until the GPU touches them.
const TYPES: [Flags; 3] = [
    Flags::DEVICE_LOCAL,
    Flags::from_raw(
        Flags::DEVICE_LOCAL.as_raw() | Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw(),
    ),
    Flags::from_raw(Flags::DEVICE_LOCAL.as_raw() | Flags::LAZILY_ALLOCATED.as_raw()),
];

/// Any resource fits these types.
pub(super) const BACKED_TYPES: u32 = 0b11;
pub(super) const UNMAPPED_TYPE: u32 = 1;
/// The index of the type that only transient attachments fit.
pub(super) const LAZY_INDEX: u32 = 2;

pub(super) fn requirements(size: u64, alignment: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements { size, alignment, memory_type_bits: BACKED_TYPES }
}

pub(super) fn properties(heap: &Heap) -> vk::PhysicalDeviceMemoryProperties {
    let heap = vk::MemoryHeap { size: heap.size(), flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    let types = TYPES.map(|property_flags| vk::MemoryType { property_flags, heap_index: 0 });
    vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&[heap]).memory_types(&types)
}
