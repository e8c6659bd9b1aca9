//! Memory, semaphores and fences that cross between devices as file descriptors.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};

use ash::prelude::VkResult;
use ash::{ext, khr};
use embla_tests::Resource::{Storage, Texture};
use embla_tests::{Config, Gpu, Image, ImageDesc, shader, vk};
use memmap2::{MmapMut, MmapOptions};

const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;
const LINEAR: u64 = 0;
/// `DRM_FORMAT_MOD_ARM_16X16_BLOCK_U_INTERLEAVED`.
const TILED: u64 = 0x0810_0000_0000_0001;

/// Of every shared buffer here.
const BYTES: u64 = 16 << 10;

fn config() -> Config {
    Config {
        api_version: vk::API_VERSION_1_2,
        device_extensions: &[
            ext::external_memory_dma_buf::NAME,
            ext::image_drm_format_modifier::NAME,
            ext::queue_family_foreign::NAME,
            khr::external_fence_fd::NAME,
            khr::external_memory_fd::NAME,
            khr::external_semaphore_fd::NAME,
        ],
        ..Config::default()
    }
}

/// A buffer from a device that has since gone, and the CPU's view of it.
fn dma_buf() -> (File, MmapMut) {
    let gpu = Gpu::new(config());
    let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(DMA_BUF);
    let info = vk::MemoryAllocateInfo::default().allocation_size(BYTES).push_next(&mut export);
    unsafe {
        let memory = gpu.own(gpu.device.allocate_memory(&info, None), ash::Device::free_memory);
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(DMA_BUF);
        let functions = khr::external_memory_fd::Device::new(&gpu.instance, &gpu.device);
        let file = File::from_raw_fd(functions.get_memory_fd(&info).unwrap());
        let mapping = MmapOptions::new().len(BYTES as usize).map_mut(&file).unwrap();
        (file, mapping)
    }
}

/// Only an import that succeeds takes the descriptor.
fn import(gpu: &Gpu, file: &File, size: u64) -> VkResult<vk::DeviceMemory> {
    let copy = file.try_clone().unwrap();
    let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(DMA_BUF).fd(copy.as_raw_fd());
    let info = vk::MemoryAllocateInfo::default().allocation_size(size).push_next(&mut import);
    let memory = unsafe { gpu.device.allocate_memory(&info, None) }?;
    std::mem::forget(copy);
    Ok(gpu.own(Ok(memory), ash::Device::free_memory))
}

/// An image as another device has laid it out.
#[derive(Clone, Copy)]
struct Plane {
    desc: ImageDesc,
    modifier: u64,
    offset: u64,
    pitch: u64,
}

impl Plane {
    fn create(self, gpu: &Gpu, usage: vk::ImageUsageFlags) -> VkResult<vk::Image> {
        let layouts = [vk::SubresourceLayout::default().offset(self.offset).row_pitch(self.pitch)];
        let mut explicit = vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default()
            .drm_format_modifier(self.modifier)
            .plane_layouts(&layouts);
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(DMA_BUF);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(self.desc.format)
            .extent(self.desc.extent(0))
            .mip_levels(1)
            .array_layers(1)
            .samples(self.desc.samples)
            .tiling(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT)
            .usage(usage);
        let info = info.push_next(&mut explicit).push_next(&mut external);
        Ok(gpu
            .own(Ok(unsafe { gpu.device.create_image(&info, None) }?), ash::Device::destroy_image))
    }

    /// Imports the buffer for this plane alone, as video players do, and takes it from its maker.
    fn import(self, gpu: &Gpu, file: &File, usage: vk::ImageUsageFlags) -> Image {
        let (raw, desc) = (self.create(gpu, usage).unwrap(), self.desc);
        let size = unsafe { gpu.device.get_image_memory_requirements(raw) }.size;
        unsafe { gpu.device.bind_image_memory(raw, import(gpu, file, size).unwrap(), 0) }.unwrap();
        let barrier = vk::ImageMemoryBarrier::default()
            .image(raw)
            .subresource_range(desc.range())
            .src_queue_family_index(vk::QUEUE_FAMILY_FOREIGN_EXT)
            .new_layout(vk::ImageLayout::GENERAL);
        let (all, flags) = (vk::PipelineStageFlags::ALL_COMMANDS, Default::default());
        gpu.run(|commands| unsafe {
            gpu.device.cmd_pipeline_barrier(commands.raw, all, all, flags, &[], &[], &[barrier]);
        });
        let view = vk::ImageViewCreateInfo::default().image(raw).view_type(desc.view_type);
        Image {
            raw,
            view: gpu.view(&view.format(desc.format).subresource_range(desc.range())),
            desc,
        }
    }
}

/// Decoders pad the rows, some to 16 bytes only, and the luma plane to whole macroblocks.
#[test]
fn a_decoders_nv12_buffer_is_sampled_as_two_planes() {
    const SHADER: &str = "#version 450
        layout(binding = 0) buffer Results { uvec4 yuv[]; };
        layout(binding = 1) uniform sampler2D luma;
        layout(binding = 2) uniform sampler2D chroma;
        void main() {
            uvec2 at = gl_GlobalInvocationID.xy, size = gl_NumWorkGroups.xy;
            vec2 uv = (vec2(at) + 0.5) / vec2(size);
            vec3 texel = vec3(textureLod(luma, uv, 0).r, textureLod(chroma, uv, 0).rg);
            yuv[at.y * size.x + at.x] = uvec4(round(texel * 255.0), 0);
        }";
    let ((file, mut bytes), gpu) = (dma_buf(), Gpu::new(config()));
    let (width, height, spirv) = (38, 22, shader::glsl("comp", SHADER));
    for (pitch, luma_offset) in [(48, 0), (128, 192)] {
        let chroma_offset = luma_offset + pitch * 32;
        let plane = |format, shrink, offset| {
            let desc = ImageDesc::plain(format, width / shrink, height / shrink);
            let image = Plane { desc, modifier: LINEAR, offset, pitch }.import(
                &gpu,
                &file,
                vk::ImageUsageFlags::SAMPLED,
            );
            Texture(image.view, gpu.sampler(&Default::default()))
        };
        let results = gpu.storage_buffer(&vec![[0_u32; 4]; (width * height) as usize]);
        let (luma, chroma) = (
            plane(vk::Format::R8_UNORM, 1, luma_offset),
            plane(vk::Format::R8G8_UNORM, 2, chroma_offset),
        );
        let pipeline =
            gpu.compute_pipeline(&spirv, gpu.bindings(&[Storage(results), luma, chroma]));
        // The decoder writes frame after frame into the same buffer.
        for frame in 0..2 {
            bytes
                .iter_mut()
                .zip(frame..)
                .for_each(|(byte, i): (_, u32)| *byte = (i * 7 % 251) as u8);
            gpu.run(|commands| {
                commands.bind(&pipeline);
                commands.dispatch([width, height, 1]);
            });
            let texel = |i: u32| {
                let (x, y) = (u64::from(i % width), u64::from(i / width));
                let (luma, pair) =
                    (luma_offset + y * pitch + x, chroma_offset + y / 2 * pitch + x / 2 * 2);
                let [y, u, v] = [luma, pair, pair + 1].map(|at| bytes[at as usize].into());
                [y, u, v, 0]
            };
            assert_eq!(results.read::<[u32; 4]>(), Vec::from_iter((0..width * height).map(texel)));
        }
    }
}

#[test]
fn texels_lie_where_their_modifier_says() {
    // Within a tile, each pair of an index's bits is `y` and `x ^ y`, as in Mesa's `pan_tiling.c`.
    let in_tile = |x: u64, y: u64| -> u64 {
        (0..4).map(|k| (2 * (y >> k & 1) + ((x ^ y) >> k & 1)) << (2 * k)).sum()
    };
    let ((file, bytes), gpu) = (dma_buf(), Gpu::new(config()));
    let (desc, offset, pitch) = (ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, 37, 21), 128, 256);
    let texels = Vec::from_iter((1..=37 * 21).map(u32::to_le_bytes));
    for modifier in [LINEAR, TILED] {
        let usage = vk::ImageUsageFlags::TRANSFER_DST | vk::ImageUsageFlags::SAMPLED;
        gpu.upload(&Plane { desc, modifier, offset, pitch }.import(&gpu, &file, usage), 0, &texels);
        for (texel, i) in texels.iter().zip(0..) {
            let (x, y) = (i % 37, i / 37);
            let at = match modifier {
                LINEAR => y * pitch + 4 * x,
                _ => y / 16 * 16 * pitch + 4 * (x / 16 * 256 + in_tile(x, y)),
            };
            assert_eq!(bytes[(offset + at) as usize..][..4], *texel, "{modifier:#x} at {x}, {y}");
        }
    }
}

/// Through the shim its exporter is named `panfrost`, as in later kernels.
#[test]
fn the_gpus_own_dma_buf_can_be_mapped() {
    let (gpu, (file, _)) = (Gpu::new(config()), dma_buf());
    let mut found = vk::MemoryFdPropertiesKHR::default();
    let functions = khr::external_memory_fd::Device::new(&gpu.instance, &gpu.device);
    unsafe { functions.get_memory_fd_properties(DMA_BUF, file.as_raw_fd(), &mut found) }.unwrap();
    let memory = unsafe { gpu.instance.get_physical_device_memory_properties(gpu.physical) };
    let fitting = (0..).zip(memory.memory_types_as_slice());
    let mut fitting = fitting.filter(|(nth, _)| found.memory_type_bits >> nth & 1 == 1);
    assert!(
        fitting.any(|(_, it)| it.property_flags.contains(vk::MemoryPropertyFlags::HOST_VISIBLE))
    );
}

#[test]
fn what_cannot_be_imported_is_refused() {
    // Vulkan forbids the wrong kind of file.
    let ((file, _), gpu) = (dma_buf(), Gpu::new(Config { validation: false, ..config() }));
    let invalid = Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);
    assert_eq!(import(&gpu, &tempfile::tempfile().unwrap(), 1), invalid);
    assert_eq!(import(&gpu, &file, 2 * BYTES), invalid);
    for (offset, pitch) in [(16, 64), (0, 32)] {
        let plane = Plane {
            desc: ImageDesc::plain(vk::Format::R8_UNORM, 38, 22),
            modifier: LINEAR,
            offset,
            pitch,
        };
        let refusal = plane.create(&gpu, vk::ImageUsageFlags::SAMPLED).err();
        assert_eq!(refusal, Some(vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT));
    }
}

#[test]
fn a_shared_semaphore_holds_one_device_back_until_another_signals_it() {
    let (first, second) = (Gpu::new(config()), Gpu::new(config()));
    let functions = |gpu: &Gpu| khr::external_semaphore_fd::Device::new(&gpu.instance, &gpu.device);
    let (desc, texels) = (ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, 16, 16), [[7_u8; 4]; 256]);
    let usage = vk::ImageUsageFlags::TRANSFER_SRC
        | vk::ImageUsageFlags::TRANSFER_DST
        | vk::ImageUsageFlags::SAMPLED;
    type Handle = vk::ExternalSemaphoreHandleTypeFlags;
    for handle_type in [Handle::OPAQUE_FD, Handle::SYNC_FD] {
        let (file, plane) = (dma_buf().0, Plane { desc, modifier: TILED, offset: 0, pitch: 64 });
        let [written, read] = [&first, &second].map(|gpu| plane.import(gpu, &file, usage));
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(handle_type);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        let signal = [first.own(
            unsafe { first.device.create_semaphore(&info, None) },
            ash::Device::destroy_semaphore,
        )];
        let (source, region, general) =
            (first.source_buffer(&texels).raw, [desc.copy_region(0)], vk::ImageLayout::GENERAL);
        let write = [first.record(|it| unsafe {
            first.device.cmd_copy_buffer_to_image(it.raw, source, written.raw, general, &region);
        })];
        let (wait, stages) = ([second.semaphore()], [vk::PipelineStageFlags::ALL_COMMANDS]);

        first.submit(vk::SubmitInfo::default().command_buffers(&write).signal_semaphores(&signal));
        let info =
            vk::SemaphoreGetFdInfoKHR::default().semaphore(signal[0]).handle_type(handle_type);
        let fd = unsafe { functions(&first).get_semaphore_fd(&info) }.unwrap();
        let info =
            vk::ImportSemaphoreFdInfoKHR::default().semaphore(wait[0]).handle_type(handle_type);
        let info = info.flags(vk::SemaphoreImportFlags::TEMPORARY).fd(fd);
        unsafe { functions(&second).import_semaphore_fd(&info) }.unwrap();
        second
            .submit(vk::SubmitInfo::default().wait_semaphores(&wait).wait_dst_stage_mask(&stages));
        assert_eq!(second.download::<[u8; 4]>(&read, 0), texels, "{handle_type:?}");
    }
}

#[test]
fn a_shared_fence_is_signalled_and_reset_for_both_devices() {
    let (first, second) = (Gpu::new(config()), Gpu::new(config()));
    let functions = |gpu: &Gpu| khr::external_fence_fd::Device::new(&gpu.instance, &gpu.device);
    let opaque = vk::ExternalFenceHandleTypeFlags::OPAQUE_FD;
    let mut export = vk::ExportFenceCreateInfo::default().handle_types(opaque);
    let info = vk::FenceCreateInfo::default().push_next(&mut export);
    unsafe {
        let ours = first.own(first.device.create_fence(&info, None), ash::Device::destroy_fence);
        let info = vk::FenceGetFdInfoKHR::default().fence(ours).handle_type(opaque);
        let (file, theirs) =
            (File::from_raw_fd(functions(&first).get_fence_fd(&info).unwrap()), second.fence());
        let info = vk::ImportFenceFdInfoKHR::default().fence(theirs).handle_type(opaque);
        functions(&second).import_fence_fd(&info.fd(file.into_raw_fd())).unwrap();

        assert_eq!(second.device.get_fence_status(theirs), Ok(false));
        first.device.queue_submit(first.queue, &[], ours).unwrap();
        second.wait(theirs);
        first.wait(ours);
        first.device.reset_fences(&[ours]).unwrap();
        assert_eq!(second.device.get_fence_status(theirs), Ok(false));
    }
}
