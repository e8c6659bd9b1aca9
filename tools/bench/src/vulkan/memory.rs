//! Buffers and images, sub-allocated from a few large memories.

use std::cell::{Cell, OnceCell};
use std::slice;

use anyhow::{Result, ensure};
use embla_tests::corpus::Texture;
use embla_tests::vk::{ImageLayout as Layout, MemoryPropertyFlags as Properties};
use embla_tests::{Access, BufferUsage, Gpu, Image, ImageDesc, vk};

const IMAGE_BYTES: u64 = 128 << 20;
const BUFFER_BYTES: u64 = 16 << 20;
const MAPPABLE: Properties =
    Properties::from_raw(Properties::HOST_VISIBLE.as_raw() | Properties::HOST_COHERENT.as_raw());

struct Heap {
    memory: vk::DeviceMemory,
    size: u64,
    used: Cell<u64>,
}

impl Heap {
    fn new(gpu: &Gpu, size: u64, properties: Properties) -> Self {
        let needs = vk::MemoryRequirements { size, alignment: 1, memory_type_bits: !0 };
        Self { memory: gpu.allocate(needs, properties), size, used: Cell::new(0) }
    }

    fn take(&self, needs: vk::MemoryRequirements) -> Result<u64> {
        let offset = self.used.get().next_multiple_of(needs.alignment);
        self.used.set(offset + needs.size);
        ensure!(
            self.used.get() <= self.size,
            "a frame needs over {} bytes of one memory",
            self.size
        );
        Ok(offset)
    }
}

pub(super) struct Memory<'gpu> {
    gpu: &'gpu Gpu,
    images: Heap,
    buffers: Heap,
    host: Heap,
    /// All of `host`, which stays mapped.
    mapping: *mut u8,
    /// Mapped only while it is written.
    unmapped: OnceCell<Heap>,
}

impl<'gpu> Memory<'gpu> {
    pub(super) fn new(gpu: &'gpu Gpu) -> Result<Self> {
        let host = Heap::new(gpu, BUFFER_BYTES, MAPPABLE);
        let mapping =
            unsafe { gpu.device.map_memory(host.memory, 0, vk::WHOLE_SIZE, Default::default()) }?;
        let [images, buffers] =
            [IMAGE_BYTES, BUFFER_BYTES].map(|size| Heap::new(gpu, size, Properties::DEVICE_LOCAL));
        Ok(Self { gpu, images, buffers, host, mapping: mapping.cast(), unmapped: OnceCell::new() })
    }

    fn buffer_in(&self, heap: &Heap, usage: BufferUsage, size: usize) -> Result<(vk::Buffer, u64)> {
        let (device, info) =
            (&self.gpu.device, vk::BufferCreateInfo::default().size(size as u64).usage(usage));
        let buffer =
            self.gpu.own(unsafe { device.create_buffer(&info, None) }, ash::Device::destroy_buffer);
        let offset = heap.take(unsafe { device.get_buffer_memory_requirements(buffer) })?;
        unsafe { device.bind_buffer_memory(buffer, heap.memory, offset) }?;
        Ok((buffer, offset))
    }

    /// A buffer that only copies can fill.
    pub(super) fn device_buffer(&self, usage: BufferUsage, size: usize) -> Result<vk::Buffer> {
        Ok(self.buffer_in(&self.buffers, usage | BufferUsage::TRANSFER_DST, size)?.0)
    }

    pub(super) fn mapped_buffer(
        &self,
        usage: BufferUsage,
        size: usize,
    ) -> Result<(vk::Buffer, &'gpu mut [u8])> {
        let (buffer, offset) = self.buffer_in(&self.host, usage, size)?;
        // SAFETY: the heap gives out these bytes once, and the mapping lasts as long as the device.
        Ok((buffer, unsafe { slice::from_raw_parts_mut(self.mapping.add(offset as usize), size) }))
    }

    pub(super) fn mapped_copy(&self, usage: BufferUsage, bytes: &[u8]) -> Result<vk::Buffer> {
        let (buffer, mapping) = self.mapped_buffer(usage, bytes.len())?;
        mapping.copy_from_slice(bytes);
        Ok(buffer)
    }

    pub(super) fn unmapped_copy(&self, usage: BufferUsage, bytes: &[u8]) -> Result<vk::Buffer> {
        let heap = self.unmapped.get_or_init(|| Heap::new(self.gpu, BUFFER_BYTES, MAPPABLE));
        let (device, (buffer, offset)) =
            (&self.gpu.device, self.buffer_in(heap, usage, bytes.len())?);
        // SAFETY: the mapping has as many bytes as are copied, and no other buffer has them.
        unsafe {
            let mapping =
                device.map_memory(heap.memory, offset, bytes.len() as u64, Default::default())?;
            mapping.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
            device.unmap_memory(heap.memory);
        }
        Ok(buffer)
    }

    /// Uploads vertices or indices, and waits.
    pub(super) fn device_copy(&self, usage: BufferUsage, bytes: &[u8]) -> Result<vk::Buffer> {
        let source = self.mapped_copy(BufferUsage::TRANSFER_SRC, bytes)?;
        let buffer = self.device_buffer(usage, bytes.len())?;
        self.gpu.run(|commands| unsafe {
            let whole = [vk::BufferCopy::default().size(bytes.len() as u64)];
            commands.device.cmd_copy_buffer(commands.raw, source, buffer, &whole);
            commands.barrier(Access::TRANSFER_WRITE, Access::INDEX_READ | Access::ATTRIBUTE_READ);
        });
        Ok(buffer)
    }

    /// Only a transient attachment can.
    fn can_be_lazy(&self, needs: vk::MemoryRequirements) -> bool {
        let Gpu { instance, physical, .. } = self.gpu;
        let memory = unsafe { instance.get_physical_device_memory_properties(*physical) };
        memory.memory_types_as_slice().iter().enumerate().any(|(nth, it)| {
            needs.memory_type_bits >> nth & 1 == 1
                && it.property_flags.contains(Properties::LAZILY_ALLOCATED)
        })
    }

    /// Its layout is undefined.
    pub(super) fn image(&self, desc: ImageDesc) -> Result<Image> {
        let (gpu, device) = (self.gpu, &self.gpu.device);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(desc.format)
            .extent(desc.extent(0))
            .mip_levels(desc.levels)
            .array_layers(1)
            .samples(desc.samples)
            .usage(desc.usage);
        let raw = gpu.own(unsafe { device.create_image(&info, None) }, ash::Device::destroy_image);
        let needs = unsafe { device.get_image_memory_requirements(raw) };
        let (memory, offset) = match self.can_be_lazy(needs) {
            true => (gpu.allocate(needs, Properties::LAZILY_ALLOCATED), 0),
            false => (self.images.memory, self.images.take(needs)?),
        };
        unsafe { device.bind_image_memory(raw, memory, offset) }?;
        let view = vk::ImageViewCreateInfo::default().image(raw).view_type(desc.view_type);
        Ok(Image {
            raw,
            view: gpu.view(&view.format(desc.format).subresource_range(desc.range())),
            desc,
        })
    }

    /// Uploads every level, and waits.
    pub(super) fn texture(&self, Texture { desc, levels }: &Texture) -> Result<Image> {
        let image = self
            .image(desc.with(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST))?;
        let source = self.mapped_copy(BufferUsage::TRANSFER_SRC, &levels.concat())?;
        let region = |level: usize| {
            let offset: usize = levels[..level].iter().map(Vec::len).sum();
            desc.copy_region(level as u32).buffer_offset(offset as u64)
        };
        let regions: Vec<_> = (0..levels.len()).map(region).collect();
        self.gpu.run(|commands| unsafe {
            let copied = (Layout::TRANSFER_DST_OPTIMAL, Access::TRANSFER_WRITE);
            let sampled = (Layout::SHADER_READ_ONLY_OPTIMAL, Access::FRAGMENT_READ);
            commands.change_layout(
                image.raw,
                desc.range(),
                (Layout::UNDEFINED, Access::NONE),
                copied,
            );
            commands.device.cmd_copy_buffer_to_image(
                commands.raw,
                source,
                image.raw,
                copied.0,
                &regions,
            );
            commands.change_layout(image.raw, desc.range(), copied, sampled);
        });
        Ok(image)
    }
}
