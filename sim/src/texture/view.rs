//! A texture descriptor, and the reading of single texels through it.

use std::iter::once;
use std::sync::atomic::{AtomicU64, Ordering};

use embla_hw::afbc::{SUPERBLOCK, YTR_TAG};
use embla_hw::desc::{Packed, Surface, SurfaceType, Texture, TextureDimension, TextureLayout};
use embla_hw::format::{Channel, Swizzle};

use super::afbc::Sources;
use super::texels::{put, swizzle};
use crate::afbc::Source;
use crate::counters::Counters;
use crate::fault::{Fault, Result, known, require};
use crate::format::{Class, Codec, Compression, Texel, interleave};
use crate::memory::{Memory, Span};
use crate::shader::{Dimension, LANES, Mask, POISON, Row, TextureRequest, Vec4, lanes_of};
use crate::stores::Path;

/// The bits of a surface's pointer that its alignment leaves free for a tag.
const TAG_MASK: u64 = 63;

enum Storage {
    Plain(Codec),
    Compressed(Compression, [Channel; 4]),
}

pub(super) struct View<'m> {
    pub dimension: Dimension,
    pub class: Class,
    pub levels: u32,
    pub layers: u32,
    pub samples: u32,
    extent: [u32; 3],
    /// Faces or samples: the surfaces of one level of one layer.
    parts: u32,
    storage: Storage,
    tiled: bool,
    afbc: Option<Sources>,
    tag: u64,
    /// The view's swizzle, the last step of any lookup, unless it changes nothing.
    pub channels: Option<[Channel; 4]>,
    surfaces: Span<'m>,
    lookups: AtomicU64,
    texels_read: AtomicU64,
    /// For each texel read from AFBC, the traffic of its whole superblock.
    superblock_bytes: AtomicU64,
}

impl<'m> View<'m> {
    pub(super) fn new(memory: &'m Memory, address: u64, texture: &Texture) -> Result<Self> {
        let Texture { extent, storage, view, .. } = texture;
        let surface_type = storage.surface_type();
        known!(surface_type == SurfaceType::Wide64WithStrides, "{surface_type:?} surfaces");
        let (width, height, depth) = (extent.width(), extent.height(), extent.depth());
        let (levels, layers) = (storage.levels(), extent.array_size());
        let (dimension, well_formed) = match storage.dimension() {
            TextureDimension::D1 => (Dimension::D1, height == 1 && depth == 1),
            TextureDimension::D2 => (Dimension::D2, depth == 1 || levels == 1),
            TextureDimension::D3 => (Dimension::D3, layers == 1),
            _ => (Dimension::Cube, width == height && depth == 1),
        };
        known!(well_formed, "a {dimension:?} texture of {levels} levels and {extent:?}");
        let (depth, samples) = if dimension == Dimension::D3 { (depth, 1) } else { (1, depth) };
        let parts = if dimension == Dimension::Cube { 6 } else { samples };
        let count =
            [layers, levels, parts].iter().fold(1usize, |n, &m| n.saturating_mul(m as usize));
        let table = address + Texture::SIZE as u64;
        let surfaces = memory.span(table, count.saturating_mul(Surface::SIZE))?;

        let format = storage.format();
        let (first_tag, is_afbc) =
            (surfaces.read::<u64>(0)? & TAG_MASK, storage.layout() == TextureLayout::Afbc);
        let ytr = if is_afbc { first_tag & YTR_TAG } else { 0 };
        let afbc = is_afbc.then(|| Sources::new(texture, ytr != 0, count)).transpose()?;
        let (tag, class, stored) = if format.format().feature_bit().is_some() {
            let tag = first_tag;
            let compression = Compression::new(format, tag as u16)?;
            (tag, Class::Float, Storage::Compressed(compression, format.swizzle().channels()))
        } else {
            let codec = Codec::new(format)?;
            (ytr, codec.class(), Storage::Plain(codec))
        };
        Ok(Self {
            dimension,
            class,
            levels,
            layers,
            samples,
            extent: [width, height, depth],
            parts,
            storage: stored,
            tiled: storage.layout() == TextureLayout::Tiled,
            afbc,
            tag,
            channels: (view.swizzle() != Swizzle::RGBA).then(|| view.swizzle().channels()),
            surfaces,
            lookups: AtomicU64::new(0),
            texels_read: AtomicU64::new(0),
            superblock_bytes: AtomicU64::new(0),
        })
    }

    fn bytes_of(&self, texels: u64) -> u64 {
        let (bytes, in_block) = match &self.storage {
            Storage::Plain(codec) => (codec.bytes(), 1),
            Storage::Compressed(block, _) => (block.bytes, block.width * block.height),
        };
        (texels * bytes as u64).div_ceil(in_block.into())
    }

    /// What has been read so far.
    pub(super) fn work(&self) -> Counters {
        let [lookups, texels, superblock_bytes] =
            [&self.lookups, &self.texels_read, &self.superblock_bytes]
                .map(|count| count.load(Ordering::Relaxed));
        // Neighbours share the rest of their texels, so a lookup brings one new one from memory,
        // until as many have come as the first level has.
        let sides = self.extent.into_iter().chain([self.layers, self.parts]);
        let fetched = lookups.min(sides.map(u64::from).fold(1, u64::saturating_mul));
        let filtered_bytes = self.bytes_of(texels);
        let (texture_bytes, traffic) = if self.afbc.is_some() {
            let stored = superblock_bytes.div_ceil(SUPERBLOCK.pow(2).into());
            (stored, (u128::from(stored) * u128::from(fetched) / u128::from(texels.max(1))) as u64)
        } else {
            (filtered_bytes, self.bytes_of(fetched))
        };
        Counters { texture_bytes, filtered_bytes, traffic, ..Counters::default() }
    }

    #[inline]
    pub(super) fn extent(&self, level: u32) -> [i32; 3] {
        let side = |axis: usize| (self.extent[axis] >> level.min(31)).max(1) as i32;
        [side(0), side(1), side(2)]
    }

    /// The coordinates that lie within a surface.
    #[inline]
    pub(super) fn axes(&self) -> usize {
        match self.dimension {
            Dimension::D1 => 1,
            Dimension::D2 | Dimension::Cube => 2,
            Dimension::D3 => 3,
        }
    }

    /// The layer that a float coordinate names.
    #[inline]
    pub(super) fn layer(&self, coordinate: u32) -> u32 {
        match self.layers {
            1 => 0,
            layers => (f32::from_bits(coordinate).round_ties_even() as u32).min(layers - 1),
        }
    }

    pub(super) fn is_unorm(&self) -> bool {
        matches!(&self.storage, Storage::Plain(codec) if codec.is_unorm())
    }

    /// A border colour as a texel. Mesa corrects it for no swizzle on Midgard, so it must stand in
    /// after the format's; and dEQP's `border_clamp.range_clamp` passes, so it must be clamped.
    pub(super) fn border(&self, color: Texel) -> Texel {
        match &self.storage {
            Storage::Plain(codec) => codec.clamp(color),
            Storage::Compressed(compression, _) => {
                let (min, max) = compression.range();
                color.map(|bits| f32::from_bits(bits).clamp(min, max).to_bits())
            }
        }
    }
}

/// One surface, translated.
#[derive(Clone, Copy)]
pub(super) struct Plane<'a> {
    bytes: Span<'a>,
    afbc: Option<&'a Source>,
    row_stride: usize,
    slice_stride: usize,
}

impl Plane<'_> {
    /// Where an element of `bytes` bytes lies, in rows or in tiles of `1 << tile_log2` a side.
    #[inline(always)]
    fn offset(&self, [x, y, z]: [u32; 3], tiled: bool, tile_log2: u32, bytes: usize) -> usize {
        let (row, index) =
            if tiled { interleave(x, y, tile_log2) } else { (y as usize, x as usize) };
        // Where `usize` is narrow, a wild stride must still end in a page fault.
        let slice = (z as usize).saturating_mul(self.slice_stride);
        slice.saturating_add(row.saturating_mul(self.row_stride)).saturating_add(index * bytes)
    }
}

/// Reads texels for one batch, whose lanes mostly share their surfaces.
pub(super) struct Reader<'a, 'm> {
    pub view: &'a View<'m>,
    memory: &'m Memory,
    /// The last surface used of an even and of an odd level, with its index.
    recent: [Option<(usize, Plane<'a>)>; 2],
    texels_read: u64,
    superblock_bytes: u64,
}

impl Drop for Reader<'_, '_> {
    fn drop(&mut self) {
        self.view.texels_read.fetch_add(self.texels_read, Ordering::Relaxed);
        if self.superblock_bytes != 0 {
            self.view.superblock_bytes.fetch_add(self.superblock_bytes, Ordering::Relaxed);
        }
    }
}

impl<'a, 'm> Reader<'a, 'm> {
    pub(super) fn new(memory: &'m Memory, view: &'a View<'m>, lanes: Mask) -> Self {
        view.lookups.fetch_add(lanes.count_ones().into(), Ordering::Relaxed);
        Self { view, memory, recent: [None; 2], texels_read: 0, superblock_bytes: 0 }
    }

    #[inline]
    pub(super) fn plane(&mut self, layer: u32, level: u32, part: u32) -> Result<Plane<'a>> {
        let View { levels, parts, .. } = *self.view;
        let index = (layer * levels + level) as usize * parts as usize + part as usize;
        match self.recent[level as usize % 2] {
            Some((cached, plane)) if cached == index => Ok(plane),
            _ => {
                let address = self.view.surfaces.address() + (index * Surface::SIZE) as u64;
                let plane =
                    self.open(index, level).map_err(|fault| fault.at(address).field("Surface"))?;
                self.recent[level as usize % 2] = Some((index, plane));
                Ok(plane)
            }
        }
    }

    fn open(&self, index: usize, level: u32) -> Result<Plane<'a>> {
        let bytes: [u8; Surface::SIZE] = self.view.surfaces.read(index * Surface::SIZE)?;
        let surface @ Surface { pointer, row_stride, surface_stride } = Surface::read(&bytes);
        require!(pointer.0 & TAG_MASK == self.view.tag, 17, "a misaligned surface at {pointer}");
        let stride =
            |bytes| usize::try_from(bytes).map_err(|_| Fault::unknown("a negative stride"));
        let view = self.view;
        let open =
            |sources: &'a Sources| sources.open(self.memory, index, &surface, view.extent(level));
        Ok(Plane {
            bytes: self.memory.rest_of_buffer(pointer.0 & !TAG_MASK)?,
            afbc: view.afbc.as_ref().map(open).transpose()?,
            row_stride: stride(row_stride)?,
            slice_stride: stride(surface_stride)?,
        })
    }

    /// Tells memory of a plain read, which must not be stale.
    #[inline(always)]
    fn announce(&self, plane: &Plane<'_>, offset: usize, bytes: usize) -> Result<()> {
        let texel = plane.bytes.addresses(offset, bytes);
        self.memory.afbc.raw_reads.note([texel.start]);
        self.memory.stores.read(Path::Texture, once(texel))
    }

    #[inline(always)]
    fn decompress(&mut self, source: &Source, plane: &Plane<'_>, x: u32, y: u32) -> Result<u32> {
        let (bits, traffic) = source.pixel(self.memory, &plane.bytes, x, y)?;
        self.superblock_bytes += u64::from(traffic);
        Ok(bits)
    }

    /// A texel inside the plane, after the format's swizzle.
    #[inline(always)]
    pub(super) fn texel(&mut self, plane: &Plane<'_>, [x, y, z]: [u32; 3]) -> Result<Texel> {
        self.texels_read += 1;
        let tiled = self.view.tiled;
        let offset = |x, y, tile_log2, bytes| plane.offset([x, y, z], tiled, tile_log2, bytes);
        match &self.view.storage {
            Storage::Plain(codec) => {
                if let Some(source) = plane.afbc {
                    return Ok(codec.decode_bits(self.decompress(source, plane, x, y)?.into()));
                }
                let offset = offset(x, y, 4, codec.bytes());
                self.announce(plane, offset, codec.bytes())?;
                codec.load(&plane.bytes, offset)
            }
            Storage::Compressed(compression, swizzle) => {
                let Compression { width, height, bytes, .. } = *compression;
                let (mut block, offset) = ([0; 16], offset(x / width, y / height, 2, bytes));
                self.announce(plane, offset, bytes)?;
                plane.bytes.read_bytes(offset, &mut block[..bytes])?;
                let color = compression.texel(u128::from_le_bytes(block), x % width, y % height);
                Ok(Class::Float.swizzle(color.map(f32::to_bits), *swizzle))
            }
        }
    }

    /// [`Self::texel`] of a 2D plane, for each of `lanes`. The other lanes get anything.
    pub(super) fn texels(
        &mut self,
        plane: &Plane<'_>,
        x: &Row,
        y: &Row,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        let codec = match &self.view.storage {
            Storage::Plain(codec) if codec.is_rgba8() => codec,
            _ => {
                for lane in lanes_of(lanes) {
                    put(out, lane, self.texel(plane, [x[lane], y[lane], 0])?);
                }
                return Ok(());
            }
        };
        self.texels_read += u64::from(lanes.count_ones());
        let mut words = [0u32; LANES];
        if let Some(source) = plane.afbc {
            for lane in lanes_of(lanes) {
                words[lane] = self.decompress(source, plane, x[lane], y[lane])?;
            }
        } else {
            for lane in lanes_of(lanes) {
                let offset = plane.offset([x[lane], y[lane], 0], self.view.tiled, 4, 4);
                self.announce(plane, offset, 4)?;
                words[lane] = plane.bytes.read(offset)?;
            }
        }
        for (row, shift) in out.iter_mut().zip([0, 8, 16, 24]) {
            for (value, word) in row.iter_mut().zip(&words) {
                *value = (f32::from((word >> shift) as u8) / 255.0).to_bits();
            }
        }
        if let Some(channels) = codec.reordering() {
            swizzle(out, channels, Class::Float);
        }
        Ok(())
    }

    /// An unfiltered fetch. All four coordinates count, whatever the dimension (Mesa's
    /// `set_tex_coord` zeroes the unused ones), and what lies out of range is not known.
    #[inline]
    pub(super) fn fetch(&mut self, request: &TextureRequest<'_>, lane: usize) -> Result<Texel> {
        let view = self.view;
        let [x, y, z, layer] = request.coords.map(|row| row[lane]);
        let (mut at, sample) =
            if view.dimension == Dimension::D3 { ([x, y, z], 0) } else { ([x, y, 0], z) };
        for (coordinate, offsets) in
            at.iter_mut().zip(request.offset.iter().flatten()).take(view.axes())
        {
            *coordinate = coordinate.wrapping_add(offsets[lane]);
        }
        let level = request.lod[lane];
        let inside = at.into_iter().zip(view.extent(level)).all(|(at, side)| at < side as u32);
        if !inside || level >= view.levels || layer >= view.layers || sample >= view.samples {
            return Ok([POISON; 4]);
        }
        let plane = self.plane(layer, level, sample)?;
        self.texel(&plane, at)
    }
}
