//! Whole lookups, through descriptors in GPU memory.

use embla_hw::desc::{
    CompareFunc, Descriptor, MipmapMode, Surface, Texture, TextureDimension, Wrap,
};
use embla_hw::format::{Format, PixelFormat, Swizzle};

use super::*;
use crate::fault::Cause;
use crate::shader::LANES;
use crate::stores::Standing;

/// A 2x2 texture of 1, 2, 3 and 4 over a level of 10.
struct Rig {
    texture: Texture,
    sampler: desc::Sampler,
    surface_offset: u64,
    /// A job that the reader depends on has stored the texels.
    is_stale: bool,
}

impl Rig {
    fn new() -> Self {
        let mut texture = Texture::default();
        texture.extent = texture.extent.with_width(2).with_height(2);
        texture.storage = (texture.storage.with_dimension(TextureDimension::D2).with_levels(2))
            .with_format(PixelFormat::of(Format::R32Float, Swizzle::first(1)));
        let mut sampler = desc::Sampler::default();
        sampler.filter.set_max_lod(1024);
        Self { texture, sampler, surface_offset: 0, is_stale: false }
    }

    /// Lane 0's result, in a quad whose coordinates are `step` apart.
    fn run(&self, level: Level, filtering: Filtering, at: [u32; 3], step: f32) -> Result<[f32; 4]> {
        let mut coords = [at[0], at[1], at[2], 0].map(|value| [value; LANES]);
        coords[0][1] = (f32::from_bits(at[0]) + step).to_bits();
        coords[0][3] = coords[0][1];
        Ok(self.batch(level, filtering, &coords, 1)?.map(|row| f32::from_bits(row[0])))
    }

    fn batch(
        &self,
        level: Level,
        filtering: Filtering,
        coords: &Vec4,
        lanes: Mask,
    ) -> Result<Vec4> {
        let mut memory = Memory::new();
        let mut bytes = self.texture.pack().to_vec();
        for texels in [&[1.0f32, 2.0, 3.0, 4.0][..], &[10.0]] {
            let pointer =
                GpuVa(memory.add_buffer(bytemuck::cast_slice(texels))) + self.surface_offset;
            bytes.extend(Surface { pointer, row_stride: 8, surface_stride: 0 }.pack());
        }
        let texture = memory.add_buffer(&bytes);
        let draw = Draw {
            textures: GpuVa(memory.add_buffer(&texture.to_le_bytes())),
            samplers: GpuVa(memory.add_buffer(&self.sampler.pack())),
            ..Default::default()
        };
        let state = RendererState { texture_count: 1, sampler_count: 1, ..Default::default() };

        let request = TextureRequest {
            texture: 0,
            sampler: 0,
            dimension: Dimension::D2,
            level,
            filtering,
            ty: ValueType::Float,
            coords: coords.each_ref(),
            direction: None,
            lod: &[0; LANES],
            offset: None,
            present: Mask::MAX,
        };
        let mut out = [[0; LANES]; 4];
        if self.is_stale {
            memory.stores.begin_job(Standing::default(), true);
            memory.stores.wrote(std::iter::once(0..texture));
            memory.stores.begin_job(Standing { barriers: 0, has_dependency: true }, false);
        }
        Textures::new(Chip::new(embla_hw::Gpu::T860), &memory, &draw, &state)
            .sample(&request, lanes, &mut out)?;
        Ok(out)
    }

    fn sample(&self, filtering: Filtering, at: [f32; 3], step: f32) -> [f32; 4] {
        self.run(Level::Implicit, filtering, at.map(f32::to_bits), step).unwrap()
    }
}

#[test]
fn the_level_of_detail_chooses_the_filter_and_the_levels() {
    let mut rig = Rig::new();
    rig.sampler.filter.set_magnify_nearest(false);
    let red = |rig: &Rig, step| rig.sample(Filtering::Normal, [0.375, 0.5, 0.0], step)[0];
    assert_eq!([0.25, 0.6, 1.0].map(|step| red(&rig, step)), [2.25, 3.0, 10.0]);
    rig.sampler.filter =
        rig.sampler.filter.with_mipmap_mode(MipmapMode::Trilinear).with_lod_bias(64);
    assert_eq!(red(&rig, 0.5), 0.75 * 3.0 + 0.25 * 10.0);
}

#[test]
fn the_border_passes_through_the_views_swizzle() {
    let mut rig = Rig::new();
    rig.sampler.addressing.set_wrap_s(Wrap::ClampToBorder);
    rig.sampler.border_color = [5.0, 6.0, 7.0, 8.0].map(f32::to_bits);
    rig.texture.view.set_swizzle(Swizzle::parse(b"A1GR"));
    assert_eq!(rig.sample(Filtering::Normal, [-0.1, 0.0, 0.0], 0.0), [8.0, 1.0, 6.0, 5.0]);
}

#[test]
fn gathers_run_along_rows_and_compare_texel_first() {
    let mut rig = Rig::new();
    assert_eq!(rig.sample(Filtering::Gather(0), [0.5, 0.5, 0.0], 0.0), [1.0, 2.0, 3.0, 4.0]);
    rig.sampler.addressing.set_compare(CompareFunc::Less);
    assert_eq!(rig.sample(Filtering::GatherCompare, [0.5, 0.5, 1.5], 0.0), [1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_fetch_heeds_the_coordinates_that_its_dimension_lacks() {
    let fetch = |at| Rig::new().run(Level::Fetch, Filtering::Normal, at, 0.0).unwrap();
    assert_eq!(fetch([0, 1, 0]), [3.0, 0.0, 0.0, 1.0]);
    assert_eq!(fetch([0, 1, 1]).map(f32::to_bits), [POISON; 4]);
}

#[test]
fn bad_descriptors_are_refused() {
    let cause = |spoil: fn(&mut Rig)| {
        let mut rig = Rig::new();
        spoil(&mut rig);
        rig.run(Level::Explicit, Filtering::Normal, [0; 3], 0.0).unwrap_err().cause()
    };
    assert_eq!(cause(|rig| rig.surface_offset = 16), Cause::Rule(17));
    assert_eq!(cause(|rig| rig.sampler.reserved.0 = 1), Cause::Unknown);
    assert_eq!(
        cause(|rig| rig.texture.storage.set_dimension(TextureDimension::D3)),
        Cause::Unknown
    );
}

#[test]
fn a_lane_gets_the_same_in_a_batch_as_alone() {
    let row = |value: fn(f32) -> f32| std::array::from_fn(|lane| value(lane as f32).to_bits());
    let coords =
        [row(|n| n * n / 800.0 - 1.5), row(|n| (n * n / 150.0).sin()), [0; LANES], [0; LANES]];
    for format in [Format::R32Float, Format::Rgba8Unorm] {
        for (wrap, nearest) in [
            (Wrap::Repeat, true),
            (Wrap::Repeat, false),
            (Wrap::ClampToEdge, false),
            (Wrap::Clamp, false),
        ] {
            let mut rig = Rig::new();
            rig.texture.storage.set_format(PixelFormat::of(format, Swizzle::parse(b"BAR1")));
            rig.sampler.addressing = rig.sampler.addressing.with_wrap_s(wrap).with_wrap_t(wrap);
            rig.sampler.filter = (rig.sampler.filter.with_mipmap_mode(MipmapMode::Trilinear))
                .with_magnify_nearest(nearest)
                .with_minify_nearest(false);
            let run =
                |lanes| rig.batch(Level::Implicit, Filtering::Normal, &coords, lanes).unwrap();
            let together = run(Mask::MAX);
            for lane in 0..LANES {
                let alone = run(1 << lane).map(|row| row[lane]);
                assert_eq!(together.map(|row| row[lane]), alone, "{format:?} {wrap:?} lane {lane}");
            }
        }
    }
}

#[test]
fn rule_21_covers_textures() {
    let mut rig = Rig { is_stale: true, ..Rig::new() };
    for format in [Format::R32Float, Format::Rgba8Unorm] {
        rig.texture.storage.set_format(PixelFormat::of(format, Swizzle::first(1)));
        for level in [Level::Fetch, Level::Implicit] {
            let fault = rig.run(level, Filtering::Normal, [0; 3], 0.0).unwrap_err();
            assert_eq!(fault.cause(), crate::Cause::Rule(21));
        }
    }
}
