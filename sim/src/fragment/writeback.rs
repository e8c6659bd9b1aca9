//! Turning the tile buffer's colours into those of memory.
//!
//! Sources: Mesa's `pan_desc.c` and `pan_format.c`.

use embla_hw::afbc::{Layout, Mode};
use embla_hw::desc::{BlockFormat, FramebufferExtent, RenderTarget, TargetBuffer};
use embla_hw::format::{Channel, WritebackFormat};

use super::colour::{ColourFormat, Field};
use super::surface::Surface;
use super::tile::{BLOCK_PIXELS, ColourTile};
use crate::afbc;
use crate::descriptor::unmodelled;
use crate::fault::{Fault, Result, known, require};
use crate::format::number;
use crate::memory::Memory;
use crate::usage;

/// Room for one sample of each pixel of a block, in the widest format.
pub(super) type Plane = [u32; BLOCK_PIXELS * 4];

/// A channel in memory, and what fills it.
#[derive(Clone, Copy)]
enum Packing {
    From { field: Field, shift: u32, srgb: bool },
    Constant(u32),
}

pub(super) struct ColourOutput<'m> {
    pub(super) surface: Surface<'m>,
    /// Empty if the bits are only copied.
    channels: Vec<Packing>,
}

impl<'m> ColourOutput<'m> {
    pub(super) fn new(
        memory: &'m Memory,
        target: &RenderTarget,
        format: ColourFormat,
        samples: usize,
        extent: FramebufferExtent,
    ) -> Result<Self> {
        use WritebackFormat::*;
        let writeback = target.writeback;
        unmodelled!(writeback: endianness, downsampling);
        let mismatch = || {
            Fault::unknown(format!(
                "{:?} written back as {:?}",
                target.tile.format(),
                writeback.format()
            ))
        };
        let widths: &[u32] = match (format, writeback.format()) {
            (ColourFormat::Raw(1), Raw8) => &[8],
            (ColourFormat::Raw(2), Raw16) => &[16],
            (ColourFormat::Raw(4), Raw24) => &[24],
            (ColourFormat::Raw(4), Raw32) => &[32],
            (ColourFormat::Raw(8), Raw48) => &[48],
            (ColourFormat::Raw(8), Raw64) => &[64],
            (ColourFormat::Raw(16), Raw96) => &[96],
            (ColourFormat::Raw(16), Raw128) => &[128],
            (ColourFormat::Raw(_), _) => return Err(mismatch()),
            (_, R8) => &[8],
            (_, R8G8) => &[8; 2],
            (_, R8G8B8) => &[8; 3],
            (_, R8G8B8A8) => &[8; 4],
            (_, R4G4B4A4) => &[4; 4],
            (_, R5G6B5) => &[5, 6, 5],
            (_, R10G10B10A2) => &[10, 10, 10, 2],
            (_, R5G5B5A1) => &[5, 5, 5, 1],
            _ => return Err(mismatch()),
        };
        let mut channels = Vec::new();
        if let ColourFormat::Blendable(fields) = format {
            let mut shift = 0;
            for (&width, channel) in widths.iter().zip(writeback.swizzle().channels()) {
                channels.push(match fields.get(channel as usize) {
                    Some(field) if field.bits != width => return Err(mismatch()),
                    Some(&field) => Packing::From {
                        field,
                        shift,
                        srgb: writeback.srgb() && channel != Channel::A,
                    },
                    None if channel == Channel::One => {
                        Packing::Constant(((1 << width) - 1) << shift)
                    }
                    None => Packing::Constant(0),
                });
                shift += width;
            }
        }
        let bytes = widths.iter().sum::<u32>() as usize / 8;
        let surface = if writeback.block_format() == BlockFormat::Afbc {
            compressed(memory, target, extent)?
        } else {
            known!(target.afbc_words == TargetBuffer::default(), "AFBC's words in another layout");
            Surface::plain(memory, &target.buffer, writeback.block_format(), bytes)?
        };
        let surface = surface.taking(writeback.msaa(), samples, writeback.clean_pixel_write())?;
        let in_place = |packing: &Packing| matches!(*packing, Packing::From { field, shift, .. } if field.shift == shift && field.fraction == 0);
        if surface.averages {
            usage::note("writeback.averages_raw_bits", channels.is_empty());
        } else if channels.iter().all(in_place) {
            channels.clear();
        }
        Ok(Self { surface, channels })
    }

    /// Fractions are rounded, as if by a dither pattern that is the same everywhere. The average
    /// of raw samples is the first.
    pub(super) fn encode(&self, tile: &ColourTile, sample: usize, plane: &mut Plane) {
        let len = BLOCK_PIXELS * tile.format.words();
        let (words, plane) = (&tile.words[sample * len..][..len], &mut plane[..len]);
        if self.channels.is_empty() {
            return plane.copy_from_slice(words);
        }
        plane.fill(0);
        for &packing in &self.channels {
            match packing {
                Packing::Constant(bits) => plane.iter_mut().for_each(|out| *out |= bits),
                Packing::From { field, shift, srgb } if self.surface.averages => {
                    for (pixel, out) in plane.iter_mut().enumerate() {
                        let samples =
                            [0, 1, 2, 3].map(|s| field.extract(tile.words[s * len + pixel]));
                        *out |= average(field, samples, srgb) << shift;
                    }
                }
                Packing::From { field, shift, .. } => {
                    let half = (1 << field.fraction) >> 1;
                    for (out, &word) in plane.iter_mut().zip(words) {
                        let rounded = (field.extract(word) + half) >> field.fraction;
                        // Only the greatest value can round up into the next bit.
                        *out |= (rounded - (rounded >> field.bits)) << shift;
                    }
                }
            }
        }
    }
}

fn compressed<'m>(
    memory: &'m Memory,
    target: &RenderTarget,
    extent: FramebufferExtent,
) -> Result<Surface<'m>> {
    let (writeback, words) = (target.writeback, target.afbc());
    let (format, ytr) = (writeback.format(), words.control.ytr());
    let Some(mode) = Mode::of_target(format) else {
        return Err(Fault::rule(afbc::RULE, format!("AFBC with the format {format:?}")));
    };
    let (stated, needed) =
        (words.body_size, Layout::new(mode, extent.width(), extent.height()).body_bytes());
    require!(needed <= stated.into(), afbc::RULE, "a body of {stated} bytes, not {needed}");
    usage::note("afbc.larger_than_framebuffer", needed < stated.into());
    afbc::note_use("afbc.target", format.name(), writeback.srgb(), ytr, writeback.swizzle());
    usage::note_text("afbc.samples", format_args!("colour {:?}", writeback.msaa()));
    Surface::afbc(memory, words, mode, extent)
}

#[inline]
fn average(field: Field, samples: [u32; 4], srgb: bool) -> u32 {
    if srgb && samples != [samples[0]; 4] {
        let linear: f32 = samples.iter().map(|&code| number::srgb8_to_linear(code as u8)).sum();
        return field.encode(number::linear_to_srgb(linear / 4.0), false) >> field.shift;
    }
    ((samples.iter().sum::<u32>() + (2 << field.fraction)) >> (field.fraction + 2)).min(field.max())
}
