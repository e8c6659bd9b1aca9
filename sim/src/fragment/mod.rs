//! Fragment jobs: they rasterise a pass's polygon list, shade it tile by tile and write it back.
//!
//! Sources: Mesa's `pan_desc.c`, `pan_cmdstream.c` and `pan_fb_preload.c`.

mod attachments;
mod batch;
mod bins;
mod blend;
mod block;
mod checksums;
mod colour;
mod combinations;
mod depth_stencil;
mod draw;
mod framebuffer;
mod pass;
mod surface;
mod threads;
mod tile;
mod varyings;
mod writeback;

use std::sync::OnceLock;

use embla_hw::desc::FragmentJob;

use self::bins::Bins;
use self::block::Renderer;
use self::draw::DrawState;
use self::framebuffer::Frame;
use self::pass::Pass;
use crate::context::Context;
use crate::fault::{Fault, Result};
use crate::generation;
use crate::shuffle::Shuffle;
use crate::tiler::Tiler;
use crate::timing;
use crate::workers::{self, Order};

/// Gives the cycles of the busiest core.
pub(crate) fn render(context: Context<'_>, tiler: &mut Tiler, job: &FragmentJob) -> Result<u64> {
    let address = job.framebuffer.pointer();
    let attachments =
        generation::attachments(context, job.framebuffer).map_err(|fault| fault.at(address.0))?;
    let tiled = tiler.draws(context, &attachments.framebuffer)?;
    let frame = Frame::new(context, job, &attachments).map_err(|fault| fault.at(address.0))?;

    let mut bins = Bins::new(frame.area);
    let mut draws = Vec::with_capacity(tiled.len());
    for draw in tiled {
        let name = |fault: Fault| fault.in_job(draw.job.0);
        let state = DrawState::new(context, &frame, draw.job).map_err(name)?;
        bins.add(context.memory, frame.depth_format, draws.len(), &state, draw).map_err(name)?;
        draws.push(state);
    }

    let shaders = draws.iter().filter_map(|draw| draw.shader.as_ref());
    let ordered = shaders.map(|shader| shader.order()).any(|order| order == Order::Fixed);
    let shading = (0..bins.len()).map(|_| OnceLock::new()).collect();
    let pass = Pass { context, frame, draws, bins, shading };
    let shuffle = Shuffle::new(pass.bins.len() as u64, context.chip.seed);
    workers::run(pass.bins.len(), if ordered { Order::Fixed } else { Order::Free }, &|| {
        let mut renderer = Renderer::new(&pass);
        Box::new(move |n| renderer.render(shuffle.nth(n as u64) as usize))
    })?;
    let mut shaders = pass.draws.iter().filter_map(|draw| draw.shader.as_ref());
    shaders.try_for_each(|shader| context.meter.charge(shader.textures.work()))?;
    let tiles = pass.shading.iter().filter_map(OnceLock::get).flatten().flatten().copied();
    Ok(timing::busiest_with_tiles(context.chip, &context.meter.running_job(), tiles))
}
