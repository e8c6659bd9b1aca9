//! What the GPU executes to bring texels from a staging buffer to a texture.

use anyhow::{Result, ensure};
use embla_tests::corpus::Texture;
use embla_tests::vk::ImageLayout as Layout;
use embla_tests::{Access, Gpu, Image, ImageDesc, Resource, shader, vk};

use super::memory::Memory;
use crate::measure::Counters;

const SIDE: u32 = 512;

const FETCH: &str = "#version 450
    layout(local_size_x = 8, local_size_y = 8) in;
    layout(binding = 0) uniform sampler2D image;
    layout(binding = 1) buffer Texels { uint texels[]; };
    void main() {
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        texels[at.y * textureSize(image, 0).x + at.x] = packUnorm4x8(texelFetch(image, at, 0));
    }";

/// Prints the bundles and the bytes of each kind of upload.
pub(crate) fn run(gpu: &Gpu) -> Result<()> {
    let memory = Memory::new(gpu)?;
    let kinds = [
        ("RGBA8", vk::Format::R8G8B8A8_UNORM, 4_u32, 1),
        ("RGBA8 with mip levels", vk::Format::R8G8B8A8_UNORM, 4, SIDE.ilog2() + 1),
        ("R8", vk::Format::R8_UNORM, 1, 1),
    ];
    for (name, format, texel_bytes, levels) in kinds {
        let level =
            |level: u32| (0..(SIDE >> level).pow(2) * texel_bytes).map(|nth| (nth % 251) as u8);
        let texture = Texture {
            desc: ImageDesc { levels, ..ImageDesc::plain(format, SIDE, SIDE) },
            levels: (0..levels).map(|nth| level(nth).collect()).collect(),
        };
        let mut image = None;
        let counters = Counters::try_of(|| memory.texture(&texture).map(|it| image = Some(it)))?;
        let fetched = image.iter().flat_map(|image| first_level(gpu, image));
        let fetched = fetched.flat_map(|texel| texel.into_iter().take(texel_bytes as usize));
        ensure!(fetched.eq(level(0)), "the upload of {name} gave other texels");
        let bytes: usize = texture.levels.iter().map(Vec::len).sum();
        println!("{name}\t{}\t{bytes}", counters.bundles()?);
    }
    Ok(())
}

/// A shader reads the texels, since the usage that a copy needs could change the image's layout.
fn first_level(gpu: &Gpu, image: &Image) -> Vec<[u8; 4]> {
    gpu.run(|commands| {
        let sampled = (Layout::SHADER_READ_ONLY_OPTIMAL, Access::ANY_WRITE);
        let fetched = (Layout::GENERAL, Access::COMPUTE_READ);
        commands.change_layout(image.raw, image.desc.range(), sampled, fetched);
    });
    let texels = gpu.storage_buffer(&vec![0_u32; SIDE.pow(2) as usize]);
    let texture = Resource::Texture(image.view, gpu.sampler(&Default::default()));
    let groups = [SIDE / 8, SIDE / 8, 1];
    gpu.dispatch(&shader::glsl("comp", FETCH), &[texture, Resource::Storage(texels)], groups);
    texels.read()
}
