//! Copies to and from AFBC, which only the tile buffer writes and only textures read.
//!
//! Where the other end can be a target or a texture with the same channels, a pass draws the texels
//! across. Otherwise a plain image stands in for the compressed one.

use std::sync::Arc;

use ash::vk;
use embla_hw::afbc::Mode;

use super::copy::End;
use crate::error::Result;
use crate::list::{Load, Recorder, Rectangle, Side};
use crate::resource::afbc::exact_format;
use crate::resource::{
    Extent, Image, ImageDesc, ImageLayout, Memory, Modifier, Offset, Output, Placement, Rect,
    Slices, Subresource, limits,
};

/// A pass takes about as long to start as so many pixels take to draw.
const PASS_PIXELS: u32 = 1 << 15;

/// Pixels to draw, and the texel that goes to the first.
type Piece = (Rect, [u32; 2]);

impl End<'_> {
    pub(super) fn afbc(&self) -> Option<Mode> {
        let Self::Image(slices, _) = self else { return None };
        slices.image.layout().afbc.map(|afbc| afbc.mode)
    }

    pub(super) fn nth(&self, layer: u32) -> Self {
        match *self {
            Self::Image(ref slices, offset) => Self::Image(slices.nth(layer), offset),
            Self::Buffer(memory, side) => {
                let va = side.va + u64::from(layer) * u64::from(side.slice_stride);
                Self::Buffer(memory, Side { va, ..side })
            }
        }
    }

    /// Whether it can be seen in the exact format of `mode`.
    fn has_channels(&self, mode: Mode) -> bool {
        let is_single = |slices: &Slices| slices.image.layout().desc().samples == 1;
        self.afbc().is_none_or(|own| own == mode)
            && self.side().order.pitch == mode.pixel_bytes()
            && !matches!(self, Self::Image(slices, _) if !is_single(slices))
    }
}

impl Recorder {
    /// Moves `bytes` of each texel in one layer.
    pub(super) fn copy_compressed(
        &mut self,
        from: End,
        to: End,
        bytes: u32,
        size: [u32; 2],
    ) -> Result<()> {
        let extent = Extent::new(size[0], size[1], 1);
        let Some(mode) = to.afbc().or(from.afbc()) else {
            return self.copy_box(from.side(), to.side(), bytes, extent);
        };
        let is_whole = bytes == mode.pixel_bytes();
        if is_whole && self.draw_across(&from, &to, mode, size)? {
            return Ok(());
        }
        if let Some(mode) = from.afbc() {
            let plain = self.stand_in(0, &from, size)?;
            self.draw_across(&from, &like(&plain, &from), mode, size)?;
            return self.copy_compressed(like(&plain, &from), to, bytes, size);
        }
        let plain = self.stand_in(1, &to, size)?;
        let plain = like(&plain, &to);
        if !is_whole {
            self.draw_across(&to, &plain, mode, size)?;
        }
        self.copy_box(from.side(), plain.side(), bytes, extent)?;
        self.draw_across(&plain, &to, mode, size).map(drop)
    }

    /// Copies `rect` of a plain image to the same place in a compressed one.
    pub(crate) fn compress(
        &mut self,
        from: &Arc<Image>,
        to: &Subresource,
        rect: Rect,
    ) -> Result<()> {
        let layers = to.layer..to.layer + 1;
        let to = Slices { level: to.level, layers, ..Slices::whole(&to.image) };
        let corner = Offset::new(rect.min[0], rect.min[1]);
        let [from, to] = [Slices::whole(from), to].map(|slices| End::Image(slices, corner));
        self.copy_compressed(from.clone(), to, from.side().order.pitch, rect.size())
    }

    /// Says whether one pass could move the texels.
    fn draw_across(&mut self, from: &End, to: &End, mode: Mode, size: [u32; 2]) -> Result<bool> {
        let End::Image(target, Offset { x, y, .. }) = to else { return Ok(false) };
        if !(from.has_channels(mode) && to.has_channels(mode)) {
            return Ok(false);
        }
        let (format, rect) =
            (exact_format(mode), Rect { min: [*x, *y], max: [x + size[0], y + size[1]] });
        let target = Slices { format, ..target.clone() };
        match from {
            End::Image(slices, Offset { x, y, .. }) => self.draw_pieces(
                &Slices { format, ..slices.clone() },
                &target,
                &[(rect, [*x, *y])],
            )?,
            End::Buffer(memory, side) => {
                let Some((image, pieces)) = as_image(memory, side, format, rect) else {
                    return Ok(false);
                };
                self.draw_pieces(&Slices::whole(&image), &target, &pieces)?
            }
        }
        Ok(true)
    }

    fn draw_pieces(&mut self, from: &Slices, to: &Slices, pieces: &[Piece]) -> Result<()> {
        let library = self.library();
        let (texture, target) = (from.texture(library.device())?, to.target(library.device())?);
        let draw = |&(rect, origin): &Piece| {
            Rectangle::moved(library, Output::Color(0), Arc::clone(&texture), rect, origin)
        };
        let pieces = pieces.iter().filter(|(rect, _)| !rect.is_empty());
        let rectangles: Vec<_> = pieces.map(draw).collect::<Result<_>>()?;
        let area = rectangles.iter().fold(Rect::default(), |area, it| area.union(it.rect));

        // Passes that keep the whole level merge, which pays once they have cost as much as it does.
        let (range, level) = (target.descriptor().range, target.rect());
        let (last, passes) = &mut self.transfers.run;
        *passes =
            if std::mem::replace(last, range) == range { passes.saturating_add(1) } else { 0 };
        match area != level && *passes > level.max[0] * level.max[1] / PASS_PIXELS {
            true => self.color_pass(target, level, Load::Keep, rectangles),
            false => self.color_pass(target, area, Load::DontCare, rectangles),
        }
        Ok(())
    }

    /// A plain image of `size` in the format of a compressed end. Later transfers reuse its memory.
    fn stand_in(&mut self, nth: usize, end: &End, size: [u32; 2]) -> Result<Arc<Image>> {
        let End::Image(slices, _) = end else { unreachable!("no buffer is compressed") };
        let layout =
            ImageLayout::new(&ImageDesc::plain(slices.image.layout().desc().format, size))?;
        let block = match self.transfers.stand_ins[nth].take() {
            Some(block) if layout.size() <= block.size().into() => block,
            _ => Arc::new(self.library().device().pools.scratch.alloc(layout.size())?),
        };
        self.transfers.stand_ins[nth] = Some(Arc::clone(&block));
        Ok(Image::in_block(layout, block))
    }
}

/// The corner of a stand-in, with the aspect of the end that it stands in for.
fn like<'a>(stand_in: &'a Arc<Image>, end: &End) -> End<'a> {
    let mut slices = Slices::whole(stand_in);
    if let End::Image(Slices { aspect, .. }, _) = end {
        slices.aspect = *aspect;
    }
    End::Image(slices, Offset::new(0, 0))
}

/// A buffer's rows as a linear image, if that stays within its memory. A texture must start at an
/// aligned address, so each row may begin partway along one of the image's and end in the next.
fn as_image(
    memory: &Arc<Memory>,
    side: &Side,
    format: vk::Format,
    rect: Rect,
) -> Option<(Arc<Image>, [Piece; 2])> {
    let (offset, width) = (side.va - memory.va(), side.row_stride / side.order.pitch);
    let skipped = (offset % limits::TEXEL_BUFFER_ALIGNMENT) as u32;
    if !(1..=limits::IMAGE_SIDE).contains(&width) || !skipped.is_multiple_of(side.order.pitch) {
        return None;
    }
    let [x, y] = [skipped / side.order.pitch % width, skipped / side.order.pitch / width];
    let seam = rect.max[0].min(rect.min[0] + width - x);
    let rows = y + rect.size()[1] + u32::from(seam < rect.max[0]);

    let (desc, offset) = (ImageDesc::plain(format, [width, rows]), offset - u64::from(skipped));
    let placement = Placement { offset: 0, pitch: side.row_stride.into() };
    let layout = ImageLayout::with_modifier(&desc, Modifier::Linear, Some(&[placement])).ok()?;
    let pieces = [
        (Rect { max: [seam, rect.max[1]], ..rect }, [x, y]),
        (Rect { min: [seam, rect.min[1]], ..rect }, [0, y + 1]),
    ];
    (offset + layout.size() <= memory.size()).then(|| (Image::new(layout, memory, offset), pieces))
}
