//! What the driver keeps out of memory, and that the pictures stay right all the same.

mod afbc;
mod checksums;
mod copies;
mod tile;

use embla_tests::{
    Access, Commands, Gpu, Image, ImageDesc, ImageUsage, Pass, Pipeline, chains, vk,
};

use crate::passes::cover;

const RGBA8: vk::Format = vk::Format::R8G8B8A8_UNORM;
const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;
const EVERYTHING: Access = Access::new(
    vk::PipelineStageFlags::ALL_COMMANDS,
    vk::AccessFlags::from_raw(
        vk::AccessFlags::MEMORY_READ.as_raw() | vk::AccessFlags::MEMORY_WRITE.as_raw(),
    ),
);

/// An attachment that can also be sampled, and copied both ways.
fn versatile(format: vk::Format, width: u32, height: u32) -> ImageDesc {
    ImageDesc::target(format, width, height).with(ImageUsage::SAMPLED | ImageUsage::TRANSFER_DST)
}

fn discard(commands: &Commands, image: &Image) {
    let old = (vk::ImageLayout::UNDEFINED, EVERYTHING);
    commands.change_layout(image.raw, image.desc.range(), old, (GENERAL, EVERYTHING));
}

/// Draws [`gradient`].
fn gradient_pipeline(gpu: &Gpu, pass: &Pass) -> Pipeline {
    let fragment = "layout(location = 0) out vec4 color;
        void main() { color = vec4(floor(gl_FragCoord.xy), 7.0, 255.0) / 255.0; }";
    cover(gpu, pass, fragment, |desc| desc)
}

fn gradient(width: u32, height: u32) -> Vec<[u8; 4]> {
    (0..width * height).map(|n| [(n % width) as u8, (n / width) as u8, 7, 255]).collect()
}

/// One of the model's counts, over the commands of `body`.
fn count(gpu: &Gpu, name: &str, body: impl FnOnce(&Commands)) -> u64 {
    chains::total(&chains::during(|| gpu.run(body)), name)
}
