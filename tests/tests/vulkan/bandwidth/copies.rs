//! Random copies among buffers and plain and compressed images, against the same on the CPU.

use embla_tests::{Gpu, Image, ImageDesc, ImageUsage, chains, vk};
use vk::Format;

use super::{EVERYTHING, GENERAL, RGBA8, count, versatile};

const SIZE: [u32; 2] = [83, 50];

struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % limit
    }

    fn bytes(&mut self, count: u32) -> Vec<u8> {
        (0..count).map(|_| self.below(256) as u8).collect()
    }

    /// Half of all regions start at multiples of four, as squares and tiles do.
    fn corner(&mut self, size: [u32; 2]) -> [u32; 2] {
        let mask = [!0, !3][self.below(2) as usize];
        [0, 1].map(|axis| self.below(SIZE[axis] - size[axis] + 1) & mask)
    }
}

/// The first byte of a region, and those between its rows.
type Place = (u32, u32);

fn move_rows(from: &[u8], at: Place, to: &mut [u8], goal: Place, [bytes, rows]: [u32; 2]) {
    for row in 0..rows {
        let [source, start] = [at, goal].map(|(first, stride)| (first + row * stride) as usize);
        to[start..][..bytes as usize].copy_from_slice(&from[source..][..bytes as usize]);
    }
}

fn offset([x, y]: [u32; 2]) -> vk::Offset3D {
    vk::Offset3D { x: x as i32, y: y as i32, z: 0 }
}

/// The texels of all `formats` have `bytes` bytes.
fn shuffle(gpu: &Gpu, formats: &[Format], bytes: u32) {
    let mut dice = Dice(bytes.into());
    let images =
        Vec::from_iter(formats.iter().map(|&it| gpu.image(versatile(it, SIZE[0], SIZE[1]))));
    let whole = bytes * SIZE[0] * SIZE[1];
    let mut shadows = vec![vec![0; whole as usize]; images.len()];
    let in_image = |[x, y]: [u32; 2]| ((y * SIZE[0] + x) * bytes, SIZE[0] * bytes);
    let mut downloads = Vec::new();
    gpu.run(|commands| {
        for step in 0..150 {
            // Each image is first filled, and at last read, as a whole.
            let ends = [step, 149 - step].into_iter().position(|it| it < images.len());
            let size = SIZE.map(|side| if ends.is_some() { side } else { 1 + dice.below(side) });
            let [nth, other] = [(); 2].map(|()| dice.below(images.len() as u32) as usize);
            let nth = ends.map_or(nth, |end| [step, 149 - step][end]);
            let (Image { raw, desc, .. }, corner) = (images[nth], dice.corner(size));
            let (row, skip) = (size[0] + dice.below(2) * dice.below(9), dice.below(70) * bytes);
            let extent = vk::Extent3D { width: size[0], height: size[1], depth: 1 };
            let region = desc.copy_region(0).image_offset(offset(corner)).image_extent(extent);
            let region = [region.buffer_offset(skip.into()).buffer_row_length(row)];
            let (in_buffer, shape) = ((skip, row * bytes), [size[0] * bytes, size[1]]);
            let mut contents = dice.bytes(skip + (row * (size[1] - 1) + size[0]) * bytes);
            let (device, list) = (commands.device, commands.raw);
            match ends.unwrap_or_else(|| dice.below(4) as usize) {
                0 => {
                    let buffer = gpu.source_buffer(&contents).raw;
                    unsafe { device.cmd_copy_buffer_to_image(list, buffer, raw, GENERAL, &region) };
                    move_rows(&contents, in_buffer, &mut shadows[nth], in_image(corner), shape);
                }
                1 => {
                    let buffer = gpu.destination_buffer(&contents);
                    unsafe {
                        device.cmd_copy_image_to_buffer(list, raw, GENERAL, buffer.raw, &region)
                    };
                    move_rows(&shadows[nth], in_image(corner), &mut contents, in_buffer, shape);
                    downloads.push((step, buffer, contents));
                }
                _ => {
                    let (goal, layers) = (dice.corner(size), region[0].image_subresource);
                    let overlaps =
                        (0..2).all(|axis| goal[axis].abs_diff(corner[axis]) < size[axis]);
                    if nth == other && overlaps {
                        continue;
                    }
                    let copy =
                        vk::ImageCopy::default().src_subresource(layers).dst_subresource(layers);
                    let copy =
                        [copy.src_offset(offset(corner)).dst_offset(offset(goal)).extent(extent)];
                    unsafe {
                        device.cmd_copy_image(list, raw, GENERAL, images[other].raw, GENERAL, &copy)
                    };
                    let source = shadows[nth].clone();
                    move_rows(
                        &source,
                        in_image(corner),
                        &mut shadows[other],
                        in_image(goal),
                        shape,
                    );
                }
            }
            commands.barrier(EVERYTHING, EVERYTHING);
        }
    });
    for (step, buffer, expected) in downloads {
        assert!(buffer.read::<u8>() == expected, "step {step} with {formats:?}");
    }
}

#[test]
fn random_copies_move_just_their_bytes() {
    let gpu = Gpu::embla();
    let shorts =
        [Format::R5G6B5_UNORM_PACK16, Format::B4G4R4A4_UNORM_PACK16, Format::A1R5G5B5_UNORM_PACK16];
    shuffle(&gpu, &[Format::R8_UNORM, Format::R8_UINT], 1);
    shuffle(&gpu, &[Format::R8G8_UNORM, Format::R16_UINT], 2);
    shuffle(&gpu, &shorts, 2);
    shuffle(
        &gpu,
        &[RGBA8, Format::B8G8R8A8_SRGB, Format::A2R10G10B10_UNORM_PACK32, Format::R32_UINT],
        4,
    );
    shuffle(&gpu, &[Format::R16G16B16A16_UINT, Format::R32G32_SFLOAT], 8);
}

#[test]
fn an_upload_takes_a_bundle_a_byte_or_two_for_single_bytes() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let texture = |format| ImageDesc::texture(format, 1001, 401);
        let cases = [
            (texture(RGBA8), 4, 1),
            (texture(RGBA8).with(ImageUsage::STORAGE), 4, 1),
            (texture(Format::R8_UNORM), 1, 2),
        ];
        for (desc, bytes, most) in cases {
            let (image, buffer) =
                (gpu.image(desc), gpu.source_buffer(&vec![9_u8; 1001 * 401 * bytes]));
            let region = [desc.copy_region(0)];
            let upload = |kind| {
                count(&gpu, kind, |c| unsafe {
                    c.device
                        .cmd_copy_buffer_to_image(c.raw, buffer.raw, image.raw, GENERAL, &region)
                })
            };
            let bundles: u64 =
                ["vert_bundles", "frag_bundles", "comp_bundles"].map(upload).iter().sum();
            assert!(bundles <= most * buffer.size as u64, "{bundles} for {desc:?}");
        }
    });
}

#[test]
fn a_long_run_of_small_uploads_shares_a_pass() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let image = gpu.image(versatile(RGBA8, 64, 64));
        let texels = Vec::from_iter(0..64 * 64_u32);
        let row = |y: u32| {
            let extent = vk::Extent3D { width: 64, height: 1, depth: 1 };
            let region =
                image.desc.copy_region(0).image_offset(offset([0, y])).image_extent(extent);
            region.buffer_offset((256 * y).into())
        };
        let (buffer, rows) = (gpu.source_buffer(&texels), Vec::from_iter((0..64).map(row)));
        let tiles = count(&gpu, "tiles", |c| unsafe {
            c.device.cmd_copy_buffer_to_image(c.raw, buffer.raw, image.raw, GENERAL, &rows)
        });
        assert!(tiles <= 2 * 16, "{tiles}");
        assert_eq!(gpu.download::<u32>(&image, 0), texels);
    });
}
