//! Packed words against those that `v5.xml` gives, worked out from its bit positions.

use super::*;
use crate::GpuVa;
use crate::format::{Format, Numeric, PixelFormat, Swizzle, TileFormat, WritebackFormat};

fn words(descriptor: &impl Descriptor) -> Vec<u32> {
    descriptor.pack().as_ref().chunks(4).map(u32::read).collect()
}

#[test]
fn a_default_sampler_has_mesas_defaults() {
    assert_eq!(words(&Sampler::default()), [0x23, 0, 0x8999, 0, 0, 0, 0, 0]);
}

#[test]
fn a_texture_stores_its_counts_less_one() {
    let texture = Texture {
        extent: TextureExtent::new().with_width(65536).with_height(2).with_array_size(3),
        storage: TextureStorage::new()
            .with_format(PixelFormat::of(Format::Rgba8Unorm, Swizzle::parse(b"BGRA")))
            .with_dimension(TextureDimension::D2)
            .with_layout(TextureLayout::Tiled)
            .with_levels(5),
        ..Default::default()
    };
    assert_eq!(words(&texture), [0x1_ffff, 0x2_0000, 0x318b_b60a, 0x0400_0000, 0x688, 0, 0, 0]);
    assert_eq!(Texture::read(&texture.pack()).extent.width(), 65536);
}

#[test]
fn a_tiler_job_has_its_sections_where_the_gpu_looks() {
    let mut job = TilerJob { primitive_size: 0x3f80_0000, ..Default::default() };
    job.header.control = JobControl::new().with_job_type(JobType::Tiler).with_index(2);
    job.header.control.set_dependency_2(1);
    job.primitive.indices = GpuVa(0x1000);
    job.draw.state = GpuVa(0x2000);
    job.draw.flags.set_instance_size(Padded::new(36).unwrap());
    let set: Vec<_> = words(&job).into_iter().enumerate().filter(|word| word.1 != 0).collect();
    let expected = [
        (4, 0x2_000f),
        (5, 0x1_0000),
        (10, 0x3_8008),
        (14, 0x1000),
        (16, 0x82_0007),
        (30, 0x2000),
        (46, 0x3f80_0000),
    ];
    assert_eq!(set, expected);
}

#[test]
fn shifted_fields_take_bytes() {
    let range = UniformBufferRange::new().with_entries(4096).with_pointer(GpuVa(0x1230));
    assert_eq!(range.into_bits(), 0x12_3fff);
    let target = RenderTarget {
        tile: TargetTile::new().with_offset(1024).with_format(TileFormat::Raw32),
        writeback: TargetWriteback::new().with_enable(true).with_format(WritebackFormat::Raw32),
        ..Default::default()
    };
    assert_eq!(words(&target)[..2], [0x8800_0400, 0x19]);
    assert_eq!(words(&Framebuffer::default())[1], 31);
}

#[test]
fn afbc_lies_over_words_4_to_11() {
    let afbc = AfbcTarget {
        header: GpuVa(0x1000),
        control: AfbcControl::new().with_ytr(true),
        body: GpuVa(0x1040),
        body_size: 0x400,
        ..Default::default()
    };
    let (mut colour, mut depth) = (RenderTarget::default(), ZsExtension::default());
    colour.set_afbc(&afbc);
    depth.set_afbc(&afbc);
    let expected = [0x1000, 0, 0, 0x3_0009, 0x1040, 0, 0x400, 0];
    assert_eq!([&words(&colour)[4..12], &words(&depth)[4..12]], [expected; 2]);
    assert_eq!([words(&colour)[1], words(&depth)[3]], [3 << 10, 3 << 4]);
    assert_eq!([colour.afbc(), depth.afbc()], [afbc; 2]);
}

#[test]
fn unions_are_read_by_their_tags() {
    let replace = Blend::fixed(BlendFlags::new(), BlendEquation::new().with_color_mask(15), 1.0);
    assert_eq!(words(&replace), [0x200, 0, 0xf012_2122, 0x3f80_0000]);
    for blend in [replace, Blend::shader(BlendFlags::new(), GpuVa(0x4008)), Blend::DISABLED] {
        assert_eq!(Blend::read(&blend.pack()), blend);
        assert_eq!(blend.check(&mut |_| ()), Ok(()));
    }
    let addressing = SpecialAddressing::new().with_kind(SpecialAttribute::PointCoordMaxY);
    let special = SpecialBuffer { addressing, ..Default::default() };
    assert_eq!(BufferRecord::read(&special.pack()), BufferRecord::Special(special));
    let memory = AttributeBuffer::default();
    assert_eq!(BufferRecord::read(&memory.pack()), BufferRecord::Memory(memory));
}

#[test]
fn checking_names_settings_and_flaws() {
    let mut bytes = Sampler::default().pack();
    let mut settings = Vec::new();
    assert_eq!(
        Sampler::read(&bytes).check(&mut |setting| settings.push(setting.to_string())),
        Ok(())
    );
    assert!(settings.contains(&"Sampler/SamplerAddressing.wrap_t=ClampToEdge".to_owned()));
    assert!(settings.contains(&"Sampler/SamplerFilter.isotropic_lod=false".to_owned()));

    let flaw = |bytes: &[u8]| Sampler::read(bytes).check(&mut |_| ()).unwrap_err();
    bytes[12] = 1;
    assert_eq!(flaw(&bytes), Flaw::Reserved("Sampler.reserved"));
    bytes[8] = 0x90;
    assert_eq!(flaw(&bytes), Flaw::Invalid("SamplerAddressing.wrap_s"));
}

#[test]
fn padded_counts_are_small_odd_multiples_of_powers_of_two() {
    assert_eq!(Padded::new(15 << 20).map(Padded::get), Some(15 << 20));
    assert_eq!([0, 17, 34].map(Padded::new), [None; 3]);
}

#[test]
fn regular_formats_follow_from_their_channels() {
    assert_eq!(Format::from_regular(Numeric::Float, 3, 16), Some(Format::Rgb16Float));
    assert_eq!(Format::from_regular(Numeric::Snorm, 2, 8), Some(Format::Rg8Snorm));
    assert_eq!(Format::from_regular(Numeric::Float, 1, 8), None);
    assert_eq!([Format::Rgb565, Format::Invalid].map(Format::regular), [None; 2]);
}

#[test]
fn the_inline_constructors_agree_with_the_setters() {
    let (va, format) = (GpuVa(0x1234_5680), crate::format::PixelFormat::from_bits(0x2b_cdef));
    let tiler = JobControl::new().with_job_type(JobType::Tiler).with_barrier(true).with_index(5);
    let numbered = tiler.with_index(9).with_dependency_1(8).with_dependency_2(0xfff7);
    assert_eq!(tiler.numbered(9, [8, 0xfff7]), numbered);
    assert_eq!(BufferAddressing::linear(va + 63), BufferAddressing::new().with_pointer(va));
    let source = AttributeSource::new().with_buffer_index(300).with_format(format);
    assert_eq!(AttributeSource::of(300, format), source);
    for (size, entries) in [(0, 1), (16, 1), (17, 2), (1 << 20, 4096)] {
        let range = UniformBufferRange::new().with_entries(entries).with_pointer(va);
        assert_eq!(UniformBuffer::covering(va + 15, size).range, range);
    }
    let job = TilerJob {
        header: JobHeader { control: numbered, ..Default::default() },
        ..Default::default()
    };
    assert_eq!(bytemuck::bytes_of(&job), job.pack());
}
