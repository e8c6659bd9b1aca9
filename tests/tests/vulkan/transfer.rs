//! Copies, fills, clears, blits and resolves, against the same done on the CPU.

use embla_tests::{Gpu, Image, ImageDesc, ImageUsage, vk};
use vk::{Format, ImageAspectFlags as Aspect};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes as u32).map(|n| (n.wrapping_add(1).wrapping_mul(0x9e37_79b9) >> 23) as u8).collect()
}

fn layers(aspect: Aspect) -> vk::ImageSubresourceLayers {
    vk::ImageSubresourceLayers::default().aspect_mask(aspect).layer_count(1)
}

fn at(x: i32, y: i32) -> vk::Offset3D {
    vk::Offset3D { x, y, z: 0 }
}

fn transferred(format: Format, width: u32, height: u32) -> ImageDesc {
    ImageDesc::plain(format, width, height)
        .with(ImageUsage::TRANSFER_SRC | ImageUsage::TRANSFER_DST)
}

fn write_aspect(gpu: &Gpu, image: &Image, aspect: Aspect, bytes: &[u8]) {
    let (buffer, region) =
        (gpu.source_buffer(bytes), [image.desc.copy_region(0).image_subresource(layers(aspect))]);
    gpu.run(|c| unsafe {
        c.device.cmd_copy_buffer_to_image(c.raw, buffer.raw, image.raw, GENERAL, &region)
    });
}

pub(crate) fn read_aspect(gpu: &Gpu, image: &Image, aspect: Aspect, bytes: usize) -> Vec<u8> {
    let buffer = gpu.destination_buffer(&vec![0u8; bytes]);
    let region = [image.desc.copy_region(0).image_subresource(layers(aspect))];
    gpu.run(|c| unsafe {
        c.device.cmd_copy_image_to_buffer(c.raw, image.raw, GENERAL, buffer.raw, &region)
    });
    buffer.read()
}

#[test]
fn buffer_copies_take_any_alignment() {
    let (gpu, source) = (Gpu::embla(), noise(400));
    let src = gpu.source_buffer(&source);
    for (from, to, size) in
        [(0, 0, 400), (3, 19, 301), (1, 2, 77), (6, 0, 50), (4, 8, 3), (8, 32, 72)]
    {
        let dst = gpu.destination_buffer(&[0xee_u8; 400]);
        let region =
            [vk::BufferCopy { src_offset: from as u64, dst_offset: to as u64, size: size as u64 }];
        gpu.run(|c| unsafe { c.device.cmd_copy_buffer(c.raw, src.raw, dst.raw, &region) });
        let mut expected = [0xee; 400];
        expected[to..to + size].copy_from_slice(&source[from..from + size]);
        assert_eq!(dst.read::<u8>(), expected, "{size} bytes from {from} to {to}");
    }
}

#[test]
fn fills_and_updates_stop_at_their_ends() {
    let gpu = Gpu::embla();
    let buffer = gpu.destination_buffer(&[0_u32; 64]);
    gpu.run(|c| unsafe {
        c.device.cmd_fill_buffer(c.raw, buffer.raw, 4, 4 * 41, 7);
        c.device.cmd_update_buffer(c.raw, buffer.raw, 4 * 50, bytemuck::cast_slice(&[1_u32, 2, 3]));
    });
    let mut expected = [0; 64];
    expected[1..42].fill(7);
    expected[50..53].copy_from_slice(&[1, 2, 3]);
    assert_eq!(buffer.read::<u32>(), expected);
}

#[test]
fn image_copies_cross_tiles_at_every_texel_size() {
    let gpu = Gpu::embla();
    let formats = [
        (Format::R8_UNORM, 1, 1),
        (Format::R5G6B5_UNORM_PACK16, 2, 1),
        (Format::R32_SFLOAT, 4, 1),
        (Format::R16G16B16A16_SFLOAT, 8, 1),
        (Format::R32G32B32A32_UINT, 16, 1),
        (Format::ETC2_R8G8B8_UNORM_BLOCK, 8, 4),
    ];
    for (format, bytes, block) in formats {
        let [src, dst] = [0, 1].map(|_| gpu.image(transferred(format, 37 * block, 21 * block)));
        let source = noise(37 * 21 * bytes);
        let mut expected = vec![0x11; source.len()];
        write_aspect(&gpu, &src, Aspect::COLOR, &source);
        write_aspect(&gpu, &dst, Aspect::COLOR, &expected);
        let region = [vk::ImageCopy {
            src_subresource: layers(Aspect::COLOR),
            src_offset: at(3 * block as i32, 2 * block as i32),
            dst_subresource: layers(Aspect::COLOR),
            dst_offset: at(14 * block as i32, 0),
            extent: vk::Extent3D { width: 20 * block, height: 18 * block, depth: 1 },
        }];
        gpu.run(|c| unsafe {
            c.device.cmd_copy_image(c.raw, src.raw, GENERAL, dst.raw, GENERAL, &region)
        });
        for y in 0..18 {
            let row = &source[((y + 2) * 37 + 3) * bytes..][..20 * bytes];
            expected[(y * 37 + 14) * bytes..][..20 * bytes].copy_from_slice(row);
        }
        assert_eq!(read_aspect(&gpu, &dst, Aspect::COLOR, source.len()), expected, "{format:?}");
    }
}

#[test]
fn one_aspect_is_written_or_cleared_without_the_other() {
    let gpu = Gpu::embla();
    for (format, depth_mask) in
        [(Format::D24_UNORM_S8_UINT, 0xff_ffff), (Format::D32_SFLOAT_S8_UINT, !0)]
    {
        let image = gpu.image(transferred(format, 20, 20));
        let depths: Vec<u32> = (0..400).map(|n| (0x3e00_0000 + n * 40_009) & depth_mask).collect();
        let read_depths = || -> Vec<u32> {
            let bytes = read_aspect(&gpu, &image, Aspect::DEPTH, 1600);
            bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word) & depth_mask).collect()
        };
        write_aspect(&gpu, &image, Aspect::STENCIL, &noise(400));
        write_aspect(&gpu, &image, Aspect::DEPTH, bytemuck::cast_slice(&depths));
        assert_eq!(read_aspect(&gpu, &image, Aspect::STENCIL, 400), noise(400), "{format:?}");

        let value = vk::ClearDepthStencilValue { depth: 1.0, stencil: 9 };
        let range = [image.desc.range().aspect_mask(Aspect::STENCIL)];
        gpu.run(|c| unsafe {
            c.device.cmd_clear_depth_stencil_image(c.raw, image.raw, GENERAL, &value, &range)
        });
        assert_eq!(read_aspect(&gpu, &image, Aspect::STENCIL, 400), [9; 400], "{format:?}");
        assert_eq!(read_depths(), depths, "{format:?}");
    }
}

#[test]
fn a_format_that_is_no_target_is_cleared_in_every_level_and_layer() {
    let gpu = Gpu::embla();
    let plain = transferred(Format::E5B9G9R9_UFLOAT_PACK32, 18, 9);
    let image = gpu.image(ImageDesc {
        view_type: vk::ImageViewType::TYPE_2D_ARRAY,
        levels: 2,
        layers: 3,
        ..plain
    });
    let color = vk::ClearColorValue { float32: [1.0, 0.5, 0.0, 1.0] };
    gpu.run(|c| unsafe {
        c.device.cmd_clear_color_image(c.raw, image.raw, GENERAL, &color, &[image.desc.range()])
    });
    assert_eq!(gpu.download::<u32>(&image, 0), [0x8001_0100; 18 * 9 * 3]);
    assert_eq!(gpu.download::<u32>(&image, 1), [0x8001_0100; 9 * 4 * 3]);
}

#[test]
fn a_blit_mirrors_scales_and_converts_inside_its_rectangle() {
    let gpu = Gpu::embla();
    let src = gpu.image(transferred(Format::R8G8B8A8_UNORM, 4, 4));
    let dst = gpu.image(transferred(Format::B8G8R8A8_UNORM, 20, 20));
    let texel = |x: usize, y: usize| [50 * x as u8, 60 * y as u8, 9, 255];
    gpu.upload(&src, 0, &Vec::from_iter((0..16).map(|n| texel(n % 4, n / 4))));
    gpu.upload(&dst, 0, &[[1_u8; 4]; 400]);
    let region = [vk::ImageBlit {
        src_subresource: layers(Aspect::COLOR),
        src_offsets: [at(0, 0), vk::Offset3D { z: 1, ..at(4, 4) }],
        dst_subresource: layers(Aspect::COLOR),
        dst_offsets: [at(19, 3), vk::Offset3D { z: 1, ..at(11, 15) }],
    }];
    gpu.run(|c| unsafe {
        c.device.cmd_blit_image(
            c.raw,
            src.raw,
            GENERAL,
            dst.raw,
            GENERAL,
            &region,
            vk::Filter::NEAREST,
        );
    });
    let expected = (0..400).map(|n| match (n % 20, n / 20) {
        (x @ 11..19, y @ 3..15) => {
            let [r, g, b, a] = texel((18 - x) / 2, (y - 3) / 3);
            [b, g, r, a]
        }
        _ => [1; 4],
    });
    assert_eq!(gpu.download::<[u8; 4]>(&dst, 0), Vec::from_iter(expected));
}

#[test]
fn a_blit_clamps_integers_to_its_destination() {
    let gpu = Gpu::embla();
    let cases = [
        (Format::R32G32B32A32_SINT, Format::R8G8B8A8_SINT, [127, 0x80, 0xfb, 7]),
        (Format::R32G32B32A32_UINT, Format::R8G8B8A8_UINT, [255, 255, 255, 7]),
    ];
    for (wide, narrow, expected) in cases {
        let [src, dst] = [wide, narrow].map(|format| gpu.image(transferred(format, 1, 1)));
        gpu.upload(&src, 0, &[[300, -300, -5, 7]]);
        let (whole, layers) =
            ([at(0, 0), vk::Offset3D { x: 1, y: 1, z: 1 }], layers(Aspect::COLOR));
        let region = [vk::ImageBlit {
            src_subresource: layers,
            src_offsets: whole,
            dst_subresource: layers,
            dst_offsets: whole,
        }];
        gpu.run(|c| unsafe {
            c.device.cmd_blit_image(
                c.raw,
                src.raw,
                GENERAL,
                dst.raw,
                GENERAL,
                &region,
                vk::Filter::NEAREST,
            );
        });
        assert_eq!(gpu.download::<[u8; 4]>(&dst, 0), [expected], "{narrow:?}");
    }
}
