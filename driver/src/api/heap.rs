//! The one heap and its memory types.

use ash::vk;

use crate::resource::Heap;

type Flags = vk::MemoryPropertyFlags;

/// All types are the same system memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MemoryType {
    /// The driver may remember what it has read there, such as index ranges.
    Unmapped,
    WriteCombined,
    /// It has no pages until the GPU touches them. Only transient attachments fit it.
    Lazy,
    /// On a kernel that cannot map through the CPU's caches, this is write-combined too: FFmpeg and
    /// wlroots refuse a device without it.
    Cached,
}

impl MemoryType {
    const ALL: [Self; 4] = [Self::Unmapped, Self::WriteCombined, Self::Lazy, Self::Cached];
    /// Any resource fits these.
    pub(super) const BACKED: u32 =
        Self::Unmapped.bit() | Self::WriteCombined.bit() | Self::Cached.bit();

    pub(super) fn from_index(index: u32) -> Self {
        Self::ALL.get(index as usize).copied().unwrap_or(Self::Unmapped)
    }

    pub(super) const fn bit(self) -> u32 {
        1 << self as u32
    }

    fn flags(self, can_cache: bool) -> Flags {
        Flags::DEVICE_LOCAL
            | match self {
                Self::Unmapped => Flags::empty(),
                Self::WriteCombined => Flags::HOST_VISIBLE | Flags::HOST_COHERENT,
                Self::Lazy => Flags::LAZILY_ALLOCATED,
                Self::Cached if can_cache => Flags::HOST_VISIBLE | Flags::HOST_CACHED,
                Self::Cached => Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED,
            }
    }
}

pub(super) fn requirements(size: u64, alignment: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements { size, alignment, memory_type_bits: MemoryType::BACKED }
}

pub(super) fn properties(heap: &Heap, can_cache: bool) -> vk::PhysicalDeviceMemoryProperties {
    let heap = vk::MemoryHeap { size: heap.size(), flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
    let types = MemoryType::ALL
        .map(|it| vk::MemoryType { property_flags: it.flags(can_cache), heap_index: 0 });
    vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&[heap]).memory_types(&types)
}
