//! A frame in Vulkan, of which only the final colours are kept.

use anyhow::Result;
use embla_tests::corpus::{SIZE, Workload};
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, ImageUsage, Load, PassEnd, Picture, vk};

use crate::measure::Counters;

/// Clears colour and depth, draws twice with a depth test, and resolves if there are samples.
pub(crate) fn draw(gpu: &Gpu, workload: &Workload, samples: u32) -> Result<(Counters, Picture)> {
    let kept = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIZE, SIZE));
    let transient = |format, usage| {
        let desc =
            ImageDesc::plain(format, SIZE, SIZE).with(usage | ImageUsage::TRANSIENT_ATTACHMENT);
        gpu.image(ImageDesc { samples: vk::SampleCountFlags::from_raw(samples), ..desc })
    };
    let (color, end) = match samples {
        1 => (kept, PassEnd::StoreColors),
        _ => (transient(kept.desc.format, ImageUsage::COLOR_ATTACHMENT), PassEnd::Resolve(&kept)),
    };
    let depth = transient(vk::Format::D24_UNORM_S8_UINT, ImageUsage::DEPTH_STENCIL_ATTACHMENT);
    let attachments = [(&color, Load::Color([0.0; 4])), (&depth, Load::DepthStencil(1.0, 0))];
    let pass = gpu.pass_with(&attachments, end);

    let (prepared, spirv) = (workload.prepare(gpu), workload.spirv());
    let desc = GraphicsDesc::new(&spirv[0], &spirv[1]).with_depth_test(vk::CompareOp::LESS);
    let pipeline = prepared.pipeline_for(&pass, desc);
    let counters = Counters::of(|| {
        gpu.run(|commands| {
            commands.render(&pass, || (0..2).for_each(|_| prepared.launch(commands, &pipeline)));
        });
    })?;
    Ok((counters, gpu.picture(&kept)))
}
