//! Resolves at the end of a pass, which the tile buffer does where it can.

use embla_tests::{Config, Gpu, GraphicsDesc, Image, ImageDesc, ImageUsage, Load, vk};
use vk::{Format, ImageAspectFlags as Aspect};

use crate::passes::{PATCH, PIXELS, SIDE, cover, draw, patched};
use crate::transfer::read_aspect;

fn gpu() -> Gpu {
    Gpu::new(Config { api_version: vk::API_VERSION_1_2, ..Config::default() })
}

/// A multisampled image, and one to resolve it to.
fn pair(gpu: &Gpu, format: Format) -> [Image; 2] {
    let target = ImageDesc::target(format, SIDE, SIDE);
    let samples = ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..target };
    [samples, target.with(ImageUsage::TRANSFER_DST)].map(|desc| gpu.image(desc))
}

#[test]
fn colours_are_averaged_inside_the_render_area_only() {
    let gpu = gpu();
    let white = "layout(location = 0) out vec4 color; void main() { color = vec4(1.0); }";
    // One white sample of four. sRGB encodes a quarter as 0.537.
    for (format, mean) in [(Format::R8G8B8A8_UNORM, 64), (Format::R8G8B8A8_SRGB, 137)] {
        for whole in [true, false] {
            let [samples, resolved] = pair(&gpu, format);
            gpu.upload(&resolved, 0, &[[9_u8; 4]; PIXELS]);
            let attachments = [(&samples, Load::Color([0.0; 4])), (&resolved, Load::Keep)];
            let mut pass = gpu.resolving_pass(attachments, Aspect::COLOR);
            pass.area = if whole { pass.area } else { PATCH };
            let pipeline = cover(&gpu, &pass, white, |desc| GraphicsDesc {
                multisample: desc.multisample.sample_mask(&[0b0100]),
                ..desc
            });
            gpu.run(|commands| draw(commands, &pass, &pipeline));

            let inside = [mean, mean, mean, 64];
            let expected = patched(|_| inside, |_| if whole { inside } else { [9; 4] });
            assert_eq!(gpu.download::<[u8; 4]>(&resolved, 0), expected, "{format:?}");
        }
    }
}

#[test]
fn the_aspect_that_is_not_resolved_is_still_cleared() {
    let gpu = gpu();
    let formats =
        [(Format::D24_UNORM_S8_UINT, 0xff_ffff), (Format::D32_SFLOAT_S8_UINT, 0x3f80_0000)];
    for (format, one) in formats {
        for (aspect, depth, stencil) in [(Aspect::DEPTH, 0, 7), (Aspect::STENCIL, one, 3)] {
            let [samples, resolved] = pair(&gpu, format);
            let attachments =
                [(&samples, Load::DepthStencil(0.0, 3)), (&resolved, Load::DepthStencil(1.0, 7))];
            let pass = gpu.resolving_pass(attachments, aspect);
            gpu.run(|commands| commands.render(&pass, || {}));

            let depths = gpu.download::<u32>(&resolved, 0);
            assert!(depths.iter().all(|bits| bits & one == depth), "{format:?} {aspect:?}");
            assert_eq!(read_aspect(&gpu, &resolved, Aspect::STENCIL, PIXELS), [stencil; PIXELS]);
        }
    }
}
