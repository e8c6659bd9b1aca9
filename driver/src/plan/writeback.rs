//! How a batch's tiles reach images that are compressed or have checksums.
//!
//! Sources: `pan_emit_fbd` and `pan_select_crc_rt` in Mesa's `pan_desc.c`.

use std::sync::Arc;

use embla_hw::crc;
use smallvec::SmallVec;

use super::intact::ChecksumKind;
use super::planner::run;
use super::render_batch::RenderBatch;
use super::schedule::Schedule;
use crate::encode::{Checksums, FramebufferDesc, Surface};
use crate::error::Result;
use crate::list::Recorder;
use crate::resource::{
    Allocator as _, Image, ImageDesc, ImageLayout, ImageView, Output, PoolKind, Rect, Slices,
    Subresource, TILE,
};
use crate::submit::Retire;

/// Mesa shows nothing of compression with tiles that are smaller.
const LEAST_AFBC_TILE_PIXELS: u32 = 128;

/// What a batch leaves to be done once it has been submitted.
#[derive(Default)]
pub(super) struct Aftermath {
    written: SmallVec<[(Subresource, Option<ChecksumKind>); 3]>,
    detours: Vec<Detour>,
}

/// A plain image takes the tiles of a compressed one that the batch cannot write, and a second pass
/// copies them over.
struct Detour {
    output: Output,
    stand_in: Arc<ImageView>,
    goal: Subresource,
}

impl Aftermath {
    /// The framebuffer with its detours.
    pub(super) fn reroute<'a>(&'a self, mut desc: FramebufferDesc<'a>) -> FramebufferDesc<'a> {
        for Detour { output, stand_in, .. } in &self.detours {
            let surface = &mut desc.surfaces[output.index()];
            let write = Some(stand_in);
            *surface =
                surface.map(|it| Surface { write, layer: 0, writes_clean_tiles: true, ..it });
        }
        desc
    }
}

impl Schedule {
    /// Call before the batch's footprint gains its attachments. `area` is whole tiles.
    pub(super) fn prepare_writeback(
        &mut self,
        batch: &RenderBatch,
        desc: &mut FramebufferDesc,
        area: Rect,
    ) -> Result<Aftermath> {
        for output in batch.preloaded.iter() {
            let Some(Surface { view, layer, .. }) = desc.surfaces[output.index()] else { continue };
            self.mend_texture(view, layer)?;
        }
        let (mut aftermath, extent) = (Aftermath::default(), widest_extent(desc));
        let is_whole = area.intersection(extent) == extent;
        // Stencil is compressed only as part of depth.
        for output in batch.begun.without(Output::Stencil.into()).iter() {
            let Some(Surface { write: Some(view), layer, .. }) = desc.surfaces[output.index()]
            else {
                continue;
            };
            if view.image.layout().afbc.is_none() {
                continue;
            }
            let (goal, tile_pixels) = (view.subresource(layer), desc.tile_pixels());
            // A texture could find a superblock's header replaced, and its payload not yet.
            if goal.rect() != extent
                || tile_pixels < LEAST_AFBC_TILE_PIXELS
                || batch.reads(goal.range())
            {
                let stand_in = self.stand_in(view, extent.max)?;
                aftermath.detours.push(Detour { output, stand_in, goal });
                continue;
            }
            // A superblock is written whole, so none of the tiles in it may be left out.
            if self.prepare_headers(&goal, is_whole)? || tile_pixels < TILE * TILE {
                desc.surfaces[output.index()]
                    .iter_mut()
                    .for_each(|it| it.writes_clean_tiles = true);
            }
            aftermath.written.push((goal, None));
        }
        self.mend_discarded()?;

        if aftermath.detours.iter().all(|detour| detour.output == Output::Depth) {
            aftermath.written.extend(self.choose_checksums(desc, extent, is_whole));
        }
        if !aftermath.written.is_empty() {
            desc.size = extent.max;
        }
        Ok(aftermath)
    }

    /// Says whether the batch must write every tile, since it replaces headers that are stray.
    fn prepare_headers(&mut self, target: &Subresource, is_whole: bool) -> Result<bool> {
        let replaces = is_whole && target.has_stray_headers();
        if replaces {
            target.set_stray_headers(false);
        }
        self.mend_headers(target).map(|()| replaces)
    }

    fn choose_checksums(
        &self,
        desc: &mut FramebufferDesc,
        extent: Rect,
        is_whole: bool,
    ) -> Option<(Subresource, Option<ChecksumKind>)> {
        let fits = desc.colors().len() == 1 && desc.tile_pixels() == crc::TILE * crc::TILE;
        let surface =
            desc.surfaces[0].as_mut().filter(|_| fits && self.device.keeps_checksums())?;
        let view = surface.write.filter(|it| it.rect() == extent && it.samples() == 1)?;
        view.image.stamp().filter(|_| view.info.bytes <= crc::MAX_PIXEL_BYTES)?;

        let (target, kind) = (view.subresource(surface.layer), (view.format(), desc.samples));
        let are_valid = self.intact.checksums(&target) == Some(kind);
        let va = (are_valid || is_whole).then(|| target.checksums(&self.device))??;
        surface.writes_clean_tiles |= !are_valid;
        desc.checksums = Some(Checksums { va, are_valid });
        Some((target, Some(kind)))
    }

    fn stand_in(&self, view: &ImageView, size: [u32; 2]) -> Result<Arc<ImageView>> {
        let layout = ImageLayout::new(&ImageDesc::plain(view.format(), size))?;
        let block = self.device.alloc(PoolKind::Scratch, layout.size())?;
        Slices::whole(&Image::in_block(layout, Arc::new(block))).target(&self.device)
    }

    /// `area` holds the pixels that the batch has written.
    pub(super) fn finish_writeback(&mut self, aftermath: Aftermath, area: Rect) -> Result<()> {
        for (subresource, checksums) in &aftermath.written {
            self.intact.insert(subresource, *checksums);
        }
        for Detour { stand_in, goal, .. } in aftermath.detours {
            let list = self.device.persist(|| {
                let mut recorder = Recorder::new(&self.library);
                recorder.compress(&stand_in.image, &goal, area)?;
                recorder.finish()
            })?;
            run(self, &list)?;
            self.defer(Retire::release(list));
        }
        Ok(())
    }
}

/// The largest that a framebuffer can be, since headers and checksums are found by its width. One
/// that ends inside a tile must stay so: its clears would reach the rest of that tile.
fn widest_extent(desc: &FramebufferDesc) -> Rect {
    let limit = Rect::sized(desc.size.map(|side| if side % TILE == 0 { u32::MAX } else { side }));
    let views = desc.surfaces.iter().flatten().map(|surface| surface.view.rect());
    views.fold(limit, Rect::intersection)
}
