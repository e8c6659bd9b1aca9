//! Video frames through sampler Y'CbCr conversion, against the ITU's equations on the CPU.

use ash::{ext, khr};
use embla_tests::Resource::{FixedTexture, Storage};
use embla_tests::{Access, Config, Gpu, shader, vk};
use vk::ImageAspectFlags as Aspect;

const SIZE: [u32; 2] = [36, 20];
const NV12: vk::Format = vk::Format::G8_B8R8_2PLANE_420_UNORM;
const READ: &str = "#version 450
    layout(local_size_x = 1) in;
    layout(binding = 0) uniform sampler2D frame;
    layout(binding = 1) writeonly buffer Out { vec4 colors[]; };
    void main() {
        uvec2 at = gl_GlobalInvocationID.xy, size = textureSize(frame, 0);
        colors[at.y * size.x + at.x] = texture(frame, (vec2(at) + 0.5) / vec2(size));
    }";

/// GTK 4.18 aborts on a device that has modifiers but no conversion.
fn gpu() -> Gpu {
    let device_extensions =
        &[ext::image_drm_format_modifier::NAME, khr::sampler_ycbcr_conversion::NAME];
    let config =
        Config { api_version: vk::API_VERSION_1_2, device_extensions, ..Config::default() };
    let mut feature = vk::PhysicalDeviceVulkan11Features::default().sampler_ycbcr_conversion(true);
    Gpu::with_features(config, |info| info.push_next(&mut feature))
}

/// Y', Cb and Cr as ramps, whose value between texels is known.
fn ramp(channel: usize, x: f32, y: f32) -> f32 {
    [30.0 + 4.0 * x + 3.0 * y, 40.0 + 8.0 * x + 4.0 * y, 220.0 - 4.0 * x - 12.0 * y][channel]
}

fn frame(gpu: &Gpu, format: vk::Format, tiling: vk::ImageTiling) -> vk::Image {
    let (device, [width, height]) = (&gpu.device, SIZE);
    let planes = [(0, 48), (1024, 44)].map(|(offset, row_pitch)| vk::SubresourceLayout {
        offset,
        row_pitch,
        ..Default::default()
    });
    let mut placed =
        vk::ImageDrmFormatModifierExplicitCreateInfoEXT::default().plane_layouts(&planes);
    let is_placed = tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT;
    let mut info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(vk::Extent3D { width, height, depth: 1 })
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .tiling(tiling)
        .usage(vk::ImageUsageFlags::SAMPLED | vk::ImageUsageFlags::TRANSFER_DST);
    if is_placed {
        info = info.usage(vk::ImageUsageFlags::SAMPLED).push_next(&mut placed);
    }
    let image = gpu.own(unsafe { device.create_image(&info, None) }, ash::Device::destroy_image);
    let needs = unsafe { device.get_image_memory_requirements(image) };
    let memory = gpu.allocate(needs, vk::MemoryPropertyFlags::HOST_COHERENT);
    unsafe { device.bind_image_memory(image, memory, 0) }.unwrap();
    gpu.run(|commands| commands.discard_to_general(image, whole(), Access::NONE));

    let channels: &[&[usize]] = if format == NV12 { &[&[0], &[1, 2]] } else { &[&[0], &[1], &[2]] };
    for (plane, channels) in channels.iter().enumerate() {
        let [width, height] = SIZE.map(|side| if plane == 0 { side } else { side / 2 });
        let texel = |x, y| channels.iter().map(move |&it| ramp(it, x as f32, y as f32) as u8);
        let rows = (0..height).map(|y| Vec::from_iter((0..width).flat_map(|x| texel(x, y))));
        if is_placed {
            write_rows(gpu, memory, planes[plane], rows);
            continue;
        }
        let aspect = [Aspect::PLANE_0, Aspect::PLANE_1, Aspect::PLANE_2][plane];
        let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1);
        let region = vk::BufferImageCopy::default().image_subresource(layers);
        let region = [region.image_extent(vk::Extent3D { width, height, depth: 1 })];
        let (buffer, layout) =
            (gpu.source_buffer(&Vec::from_iter(rows.flatten())), vk::ImageLayout::GENERAL);
        gpu.run(|commands| unsafe {
            device.cmd_copy_buffer_to_image(commands.raw, buffer.raw, image, layout, &region);
        });
    }
    image
}

/// Fills a plane as a video decoder would.
fn write_rows(
    gpu: &Gpu,
    memory: vk::DeviceMemory,
    plane: vk::SubresourceLayout,
    rows: impl Iterator<Item = Vec<u8>>,
) {
    unsafe {
        let start = gpu.device.map_memory(memory, plane.offset, vk::WHOLE_SIZE, Default::default());
        for (y, row) in rows.enumerate() {
            let to = start.unwrap().cast::<u8>().add(y * plane.row_pitch as usize);
            to.copy_from(row.as_ptr(), row.len());
        }
        gpu.device.unmap_memory(memory);
    }
}

fn whole() -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default().aspect_mask(Aspect::COLOR).level_count(1).layer_count(1)
}

/// Reads the centre of every luma texel. `expect` gets the stored Y', Cb and Cr, from 0 to 255.
fn check(
    tiling: vk::ImageTiling,
    info: vk::SamplerYcbcrConversionCreateInfo<'_>,
    expect: impl Fn([f32; 3]) -> [f32; 4],
) {
    let (gpu, filter) = (gpu(), vk::Filter::LINEAR);
    let created =
        unsafe { gpu.device.create_sampler_ycbcr_conversion(&info.chroma_filter(filter), None) };
    let conversion = gpu.own(created, ash::Device::destroy_sampler_ycbcr_conversion);
    let mut named = [vk::SamplerYcbcrConversionInfo::default().conversion(conversion); 2];
    let [for_view, for_sampler] = &mut named;
    let view = vk::ImageViewCreateInfo::default().image(frame(&gpu, info.format, tiling));
    let view = view.view_type(vk::ImageViewType::TYPE_2D).format(info.format);
    let view = gpu.view(&view.subresource_range(whole()).push_next(for_view));
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let sampler = vk::SamplerCreateInfo::default().mag_filter(filter).min_filter(filter);
    let sampler = sampler.address_mode_u(edge).address_mode_v(edge).address_mode_w(edge);
    let sampler = gpu.sampler(&sampler.push_next(for_sampler));

    let [width, height] = SIZE;
    let colors = gpu.storage_buffer(&vec![[9_f32; 4]; (width * height) as usize]);
    let resources = [FixedTexture(view, sampler), Storage(colors)];
    gpu.dispatch(&shader::glsl("comp", READ), &resources, [width, height, 1]);
    for (nth, color) in (0..).zip(colors.read::<[f32; 4]>()) {
        let (x, y) = ((nth % width) as f32, (nth / width) as f32);
        let chroma = |at: f32, site, side: u32| {
            let first = if site == vk::ChromaLocation::MIDPOINT { 0.5 } else { 0.0 };
            ((at - first) / 2.0).clamp(0.0, (side / 2 - 1) as f32)
        };
        let (u, v) =
            (chroma(x, info.x_chroma_offset, width), chroma(y, info.y_chroma_offset, height));
        let expected = expect([ramp(0, x, y), ramp(1, u, v), ramp(2, u, v)]);
        let is_near = (0..4).all(|lane| (color[lane] - expected[lane]).abs() < 1.0 / 255.0);
        assert!(is_near, "at {x}, {y}: {color:?}, not {expected:?}");
    }
}

#[test]
fn a_decoders_nv12_frame_is_read_as_narrow_bt709() {
    let info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(NV12)
        .ycbcr_model(vk::SamplerYcbcrModelConversion::YCBCR_709)
        .ycbcr_range(vk::SamplerYcbcrRange::ITU_NARROW)
        .x_chroma_offset(vk::ChromaLocation::COSITED_EVEN)
        .y_chroma_offset(vk::ChromaLocation::MIDPOINT);
    check(vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT, info, |[y, cb, cr]| {
        let (y, cb, cr) = ((y - 16.0) / 219.0, (cb - 128.0) / 224.0, (cr - 128.0) / 224.0);
        [y + 1.5748 * cr, y - 0.1873 * cb - 0.4681 * cr, y + 1.8556 * cb, 1.0]
    });
}

#[test]
fn three_uploaded_planes_are_read_as_full_bt601_with_their_chroma_swapped() {
    let (r, b) = (vk::ComponentSwizzle::B, vk::ComponentSwizzle::R);
    let info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(vk::Format::G8_B8_R8_3PLANE_420_UNORM)
        .ycbcr_model(vk::SamplerYcbcrModelConversion::YCBCR_601)
        .components(vk::ComponentMapping { r, b, ..Default::default() })
        .x_chroma_offset(vk::ChromaLocation::MIDPOINT)
        .y_chroma_offset(vk::ChromaLocation::COSITED_EVEN);
    check(vk::ImageTiling::OPTIMAL, info, |[y, cr, cb]| {
        let (y, cb, cr) = (y / 255.0, (cb - 128.0) / 255.0, (cr - 128.0) / 255.0);
        [y + 1.402 * cr, y - 0.3441 * cb - 0.7141 * cr, y + 1.772 * cb, 1.0]
    });
}
