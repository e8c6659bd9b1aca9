//! Mapped buffers.

use std::marker::PhantomData;
use std::ops::Range;

use ash::vk;
use bytemuck::Pod;

use crate::Gpu;

#[derive(Clone, Copy, Debug)]
pub struct Buffer<'gpu> {
    pub raw: vk::Buffer,
    pub size: usize,
    memory: vk::DeviceMemory,
    mapping: *mut u8,
    gpu: PhantomData<&'gpu Gpu>,
}

impl Gpu {
    pub fn buffer<T: Pod>(&self, contents: &[T]) -> Buffer<'_> {
        type Memory = vk::MemoryPropertyFlags;
        let (device, size) = (&self.device, size_of_val(contents));
        let raw = self.unbound_buffer(size);
        let buffer = unsafe {
            let needs = device.get_buffer_memory_requirements(raw);
            let memory = self.allocate(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT);
            device.bind_buffer_memory(raw, memory, 0).unwrap();
            let mapping = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap();
            Buffer { raw, size, memory, mapping: mapping.cast(), gpu: PhantomData }
        };
        buffer.write(contents);
        buffer
    }

    /// Another buffer on some of the bytes of one that [`Self::buffer`] made.
    pub fn alias<'gpu>(&self, whole: Buffer<'gpu>, bytes: Range<usize>) -> Buffer<'gpu> {
        assert!(bytes.end <= whole.size);
        let raw = self.unbound_buffer(bytes.len());
        unsafe { self.device.bind_buffer_memory(raw, whole.memory, bytes.start as u64) }.unwrap();
        Buffer { raw, size: bytes.len(), mapping: whole.mapping.wrapping_add(bytes.start), ..whole }
    }

    fn unbound_buffer(&self, size: usize) -> vk::Buffer {
        type Usage = vk::BufferUsageFlags;
        let usage = (Usage::TRANSFER_SRC | Usage::TRANSFER_DST)
            | (Usage::UNIFORM_BUFFER | Usage::UNIFORM_TEXEL_BUFFER)
            | (Usage::STORAGE_BUFFER | Usage::STORAGE_TEXEL_BUFFER)
            | (Usage::INDEX_BUFFER | Usage::VERTEX_BUFFER | Usage::INDIRECT_BUFFER);
        let info = vk::BufferCreateInfo::default().size(size as u64).usage(usage);
        self.own(unsafe { self.device.create_buffer(&info, None) }, ash::Device::destroy_buffer)
    }
}

impl Buffer<'_> {
    /// Replaces the first elements.
    pub fn write<T: Pod>(&self, contents: &[T]) {
        let bytes: &[u8] = bytemuck::cast_slice(contents);
        assert!(bytes.len() <= self.size);
        // SAFETY: the mapping has `size` bytes, and lasts as long as the device.
        unsafe { self.mapping.copy_from(bytes.as_ptr(), bytes.len()) };
    }

    pub fn read<T: Pod>(&self) -> Vec<T> {
        let mut contents = vec![T::zeroed(); self.size / size_of::<T>()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut contents);
        // SAFETY: as for `write`.
        unsafe { self.mapping.copy_to(bytes.as_mut_ptr(), bytes.len()) };
        contents
    }
}
