//! A frame in Vulkan, of which only the final colours are kept.

use anyhow::Result;
use embla_tests::corpus::{SIZE, Workload};
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, Load, PassEnd, Picture, vk};

use crate::measure::Counters;

/// Clears colour and depth, draws twice with a depth test, and resolves if there are samples.
pub(crate) fn draw(gpu: &Gpu, workload: &Workload, samples: u32) -> Result<(Counters, Picture)> {
    let image = |format, samples| {
        let samples = vk::SampleCountFlags::from_raw(samples);
        gpu.image(ImageDesc { samples, ..ImageDesc::target(format, SIZE, SIZE) })
    };
    let color = image(vk::Format::R8G8B8A8_UNORM, samples);
    let depth = image(vk::Format::D24_UNORM_S8_UINT, samples);
    let resolved = (samples > 1).then(|| image(vk::Format::R8G8B8A8_UNORM, 1));
    let attachments = [(&color, Load::Color([0.0; 4])), (&depth, Load::DepthStencil(1.0, 0))];
    let pass = gpu
        .pass_with(&attachments, resolved.as_ref().map_or(PassEnd::StoreColors, PassEnd::Resolve));

    let (prepared, spirv) = (workload.prepare(gpu), workload.spirv());
    let desc = GraphicsDesc::new(&spirv[0], &spirv[1]).with_depth_test(vk::CompareOp::LESS);
    let pipeline = prepared.pipeline_for(&pass, desc);
    let counters = Counters::of(|| {
        gpu.run(|commands| {
            commands.render(&pass, || (0..2).for_each(|_| prepared.launch(commands, &pipeline)));
        });
    })?;
    Ok((counters, gpu.picture(&resolved.unwrap_or(color))))
}
