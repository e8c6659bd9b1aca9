//! Buffers, which are mapped unless a test says otherwise.

use std::marker::PhantomData;
use std::ops::Range;

use ash::vk::{self, BufferUsageFlags as Usage};
use bytemuck::Pod;

use crate::Gpu;

#[derive(Clone, Copy, Debug)]
pub struct Buffer<'gpu> {
    pub raw: vk::Buffer,
    pub size: usize,
    usage: Usage,
    memory: vk::DeviceMemory,
    mapping: *mut u8,
    gpu: PhantomData<&'gpu Gpu>,
}

/// Makes buffers that have one usage.
macro_rules! with_usage {
    ($($name:ident: $usage:ident,)*) => {$(
        pub fn $name<T: Pod>(&self, contents: &[T]) -> Buffer<'_> {
            self.buffer(Usage::$usage, contents)
        }
    )*};
}

impl Gpu {
    with_usage! {
        storage_buffer: STORAGE_BUFFER,
        uniform_buffer: UNIFORM_BUFFER,
        vertex_buffer: VERTEX_BUFFER,
        index_buffer: INDEX_BUFFER,
        indirect_buffer: INDIRECT_BUFFER,
        source_buffer: TRANSFER_SRC,
        destination_buffer: TRANSFER_DST,
    }

    pub fn buffer<T: Pod>(&self, usage: Usage, contents: &[T]) -> Buffer<'_> {
        let size = size_of_val(contents);
        let (raw, memory) = self.unmapped_buffer(usage, size);
        let flags = vk::MemoryMapFlags::empty();
        let mapping = unsafe { self.device.map_memory(memory, 0, vk::WHOLE_SIZE, flags) }.unwrap();
        let buffer = Buffer { raw, size, usage, memory, mapping: mapping.cast(), gpu: PhantomData };
        buffer.write(contents);
        buffer
    }

    /// A buffer in coherent memory of its own, which the host has not mapped yet.
    pub fn unmapped_buffer(&self, usage: Usage, size: usize) -> (vk::Buffer, vk::DeviceMemory) {
        type Memory = vk::MemoryPropertyFlags;
        let raw = self.unbound_buffer(usage, size);
        let needs = unsafe { self.device.get_buffer_memory_requirements(raw) };
        let flags = match usage.contains(Usage::SHADER_DEVICE_ADDRESS) {
            true => vk::MemoryAllocateFlags::DEVICE_ADDRESS,
            false => vk::MemoryAllocateFlags::empty(),
        };
        let memory = self.allocate_with(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT, flags);
        unsafe { self.device.bind_buffer_memory(raw, memory, 0) }.unwrap();
        (raw, memory)
    }

    /// Needs Vulkan 1.2 and the feature `bufferDeviceAddress`.
    pub fn address(&self, buffer: Buffer<'_>) -> u64 {
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw);
        unsafe { self.device.get_buffer_device_address(&info) }
    }

    /// Another buffer, of the same usage, on some of the bytes of a whole one.
    pub fn alias<'gpu>(&self, whole: Buffer<'gpu>, bytes: Range<usize>) -> Buffer<'gpu> {
        assert!(bytes.end <= whole.size);
        let raw = self.unbound_buffer(whole.usage, bytes.len());
        unsafe { self.device.bind_buffer_memory(raw, whole.memory, bytes.start as u64) }.unwrap();
        Buffer { raw, size: bytes.len(), mapping: whole.mapping.wrapping_add(bytes.start), ..whole }
    }

    fn unbound_buffer(&self, usage: Usage, size: usize) -> vk::Buffer {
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
