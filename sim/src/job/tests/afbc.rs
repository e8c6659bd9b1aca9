//! Compressed targets, read back through the texture unit, and what rule 25 refuses.

use embla_hw::afbc::{Layout, Mode, YTR_TAG};
use embla_hw::format::{Format, PixelFormat, StencilFormat};
use embla_hw::isa::{self, HelperMode, LdStOp, LdStReg, SamplerType, TexDim, TexOp, TexWord, reg};

use super::rules::assert_breaks;
use super::shaders::*;
use super::*;
use crate::Cause;

const LAYOUT: Layout = Layout::new(Mode::R8G8B8A8, SIDE, SIDE);

fn target_at(header: GpuVa, body_size: u32) -> AfbcTarget {
    AfbcTarget { header, body: header + LAYOUT.header_bytes(), body_size, ..Default::default() }
}

/// A scene with colour and depth compressed, and a texture of its colour.
struct Rig {
    bench: Bench,
    scene: Scene,
    colour: AfbcTarget,
    depth: AfbcTarget,
    texture: Texture,
    surface: Surface,
}

impl Rig {
    fn new() -> Self {
        Self::on("t860")
    }

    fn on(gpu: &str) -> Self {
        let mut bench = Bench::new(gpu);
        let mut scene = Scene::new(&mut bench);
        let mut colour = target_at(scene.target.buffer.base, LAYOUT.body_bytes() as u32);
        colour.control.set_ytr(true);
        let depth = target_at(scene.zs.zs.base, AfbcTarget::DEPTH_BODY_SIZE);
        scene.framebuffer.parameters.zs.set_depth_format(DepthTileFormat::D24);
        scene.zs.writeback.set_zs_format(ZsFormat::D24X8);
        let texture = Texture {
            extent: TextureExtent::new().with_width(SIDE).with_height(SIDE),
            storage: TextureStorage::new()
                .with_format(PixelFormat::of(Format::Rgba8Unorm, Swizzle::RGBA))
                .with_dimension(TextureDimension::D2)
                .with_layout(TextureLayout::Afbc),
            ..Default::default()
        };
        let surface = Surface { pointer: colour.header + YTR_TAG, ..Default::default() };
        Self { bench, scene, colour, depth, texture, surface }
    }

    fn rendered() -> Self {
        let mut rig = Self::new();
        rig.render().unwrap();
        rig
    }

    fn render(&mut self) -> Result<(), Fault> {
        self.scene.target.set_afbc(&self.colour);
        self.scene.zs.set_afbc(&self.depth);
        self.scene.render(&mut self.bench)
    }

    fn set_format(&mut self, format: Format) {
        self.texture.storage.set_format(PixelFormat::of(format, Swizzle::RGBA));
    }

    /// The first channel of a texel, as a shader fetches it.
    fn fetch(&mut self, x: u64, y: u64) -> Result<f32, Fault> {
        let (bench, identity) = (&mut self.bench, isa::Swizzle::IDENTITY);
        let fetch = TexWord::new().with_op(TexOp::Fetch).with_mode(isa::tex_mode::NORMAL);
        let fetch = fetch.with_helpers(HelperMode::Execute).with_dim(TexDim::D2);
        let fetch = fetch.with_coord_full(true).with_coord_swizzle(identity).with_swizzle(identity);
        let fetch = fetch.with_dest_full(true).with_sampler_type(SamplerType::Float).with_mask(1);
        let result = bench.reserve(4);
        let is_aliased = bench.model.gpu().quirks().register_aliasing;
        let (operand, texel) = if is_aliased { (26, 0) } else { (28, 28) };
        let code = [
            copy(operand, reg::CONSTANT, 0xff, y << 32 | x),
            (Tag::TextureAlone, Body::Texture(fetch)),
            copy(27, texel, 0x3, 0),
            copy(26, reg::CONSTANT, 0xff, result.0),
            alone(store(LdStReg::R27)),
        ];
        let state = RendererState { texture_count: 1, sampler_count: 1, ..state_of(bench, &code) };
        let mut job = dispatch(bench, state, 0);
        let texture = bench.put([&self.texture.pack()[..], &self.surface.pack()].concat());
        job.draw.textures = bench.put(texture.0.to_le_bytes());
        job.draw.samplers = bench.put(Sampler::default().pack());
        bench.run(&[&job.pack()]).map(|()| bench.read(result))
    }

    /// Runs a shader that makes one plain access to the first payload.
    fn touch_payload(&mut self, word: isa::LdStWord) {
        let code = [copy(26, reg::CONSTANT, 0xff, self.colour.body.0), alone(word)];
        let state = state_of(&mut self.bench, &code);
        let job = dispatch(&mut self.bench, state, 0);
        self.bench.run(&[&job.pack()]).unwrap();
    }
}

fn load() -> isa::LdStWord {
    access(LdStOp::Ld32, 27).with_mask(1).with_arg_reg(LdStReg::R26).with_wide(true)
}

#[track_caller]
fn assert_unreadable(about: &str, spoil: fn(&mut Rig)) {
    let mut rig = Rig::rendered();
    spoil(&mut rig);
    assert_breaks(25, about, rig.fetch(0, 0).map(drop));
}

fn spoiled(spoil: fn(&mut Rig)) -> Result<(), Fault> {
    let mut rig = Rig::new();
    spoil(&mut rig);
    rig.render()
}

#[test]
fn what_a_pass_compresses_a_texture_gives_back() {
    let mut rig = Rig::rendered();
    assert_eq!([rig.fetch(0, 0), rig.fetch(39, 39)], [Ok(1.0), Ok(1.0)]);
    rig.set_format(Format::Z24x8Unorm);
    rig.surface.pointer = rig.depth.header;
    let at = [(7, 8), (8, 8), (23, 23), (23, 24)];
    let quarters = at.map(|(x, y)| (4.0 * rig.fetch(x, y).unwrap()).round());
    assert_eq!(quarters, [4.0, 1.0, 1.0, 4.0]);
}

#[test]
fn flat_superblocks_count_as_a_header_and_two_lines() {
    let mut rig = Rig::rendered();
    assert_eq!(rig.bench.model.counters().writeback_bytes, 2 * 9 * (16 + 128));
    rig.fetch(0, 0).unwrap();
    let work = rig.bench.model.counters();
    assert_eq!((work.texture_bytes, work.filtered_bytes), (1, 4));
}

#[test]
fn a_header_of_zeros_is_black_whatever_its_slot_holds() {
    let mut rig = Rig::rendered();
    rig.bench.write(rig.colour.header, &[0; 16]);
    assert_eq!([rig.fetch(15, 0), rig.fetch(16, 0)], [Ok(0.0), Ok(1.0)]);
}

#[test]
fn clean_tiles_keep_their_superblocks_unless_tiles_are_small() {
    for (tile_size_log2, expected) in [(8, 1.0), (7, 0.0)] {
        let mut rig = Rig::rendered();
        rig.scene.target.clear = [0; 4];
        rig.scene.target.writeback.set_clean_pixel_write(false);
        rig.scene.framebuffer.parameters.layout.set_tile_size_log2(tile_size_log2);
        rig.render().unwrap();
        assert_eq!(rig.fetch(0, 0), Ok(expected));
    }
}

#[test]
fn a_superblock_is_replaced_beyond_the_framebuffers_edge() {
    let mut rig = Rig::rendered();
    rig.scene.target.clear = [0; 4];
    rig.scene.framebuffer.parameters.extent.set_height(33);
    rig.scene.framebuffer.parameters.bound_max_y = 32;
    rig.render().unwrap();
    assert_eq!(rig.fetch(0, 39), Ok(0.0));
}

#[test]
fn rule_25_a_surface_is_read_as_it_was_written() {
    assert_unreadable("with YTR in rows of 3, but is read as R8G8B8A8 without", |rig| {
        rig.surface.pointer = rig.colour.header;
    });
    assert_unreadable("written as R8G8B8A8 with YTR in rows of 3, but is read as R10G", |rig| {
        rig.set_format(Format::Rgb10A2Unorm);
    });
    assert_unreadable("rows of 3, but is read as R8G8B8A8 with YTR in rows of 4", |rig| {
        rig.texture.extent.set_width(49);
    });
}

#[test]
fn rule_25_nothing_else_writes_headers_or_payloads() {
    assert_unreadable("never initialised", |rig| rig.bench.write(rig.colour.header, &[0x5a; 16]));
    assert_unreadable("does not match", |rig| rig.bench.write(rig.colour.body, &[0; 1024]));
    assert_unreadable("does not match", |rig| rig.touch_payload(store(LdStReg::R26)));
}

#[test]
fn rule_25_a_payload_in_use_is_not_read_raw() {
    assert_unreadable("as plain bytes", |rig| rig.touch_payload(load()));
    assert_unreadable("as plain bytes", |rig| {
        let compressed = (rig.texture, rig.surface);
        rig.texture.storage.set_layout(TextureLayout::Tiled);
        rig.surface.pointer = rig.colour.body;
        assert_ne!(rig.fetch(0, 0), Ok(1.0));
        (rig.texture, rig.surface) = compressed;
    });
}

#[test]
fn memory_can_serve_something_else_and_then_afbc_again() {
    let mut rig = Rig::rendered();
    rig.touch_payload(load());
    rig.touch_payload(store(LdStReg::R26));
    assert_eq!(rig.fetch(16, 0), Ok(1.0));
    rig.render().unwrap();
    assert_eq!(rig.fetch(0, 0), Ok(1.0));
}

#[test]
fn rule_25_only_some_textures_can_be_compressed() {
    assert_unreadable("the format R32Float", |rig| rig.set_format(Format::R32Float));
    assert_unreadable("YTR with the channels R8G8", |rig| rig.set_format(Format::Rg8Unorm));
    assert_unreadable("a D3 texture", |rig| {
        rig.texture.storage.set_dimension(TextureDimension::D3)
    });
    assert_unreadable("4 samples", |rig| rig.texture.extent.set_depth(4));
    assert_breaks(25, "without AFBC", Rig::on("t720").fetch(0, 0).map(drop));
}

#[test]
fn rule_25_only_some_targets_can_be_compressed() {
    let raw = spoiled(|Rig { scene, .. }| {
        scene.target.tile.set_format(TileFormat::Raw32);
        scene.target.writeback.set_format(WritebackFormat::Raw32);
    });
    assert_breaks(25, "the format Raw32", raw);
    let float = spoiled(|Rig { scene, .. }| {
        scene.framebuffer.parameters.zs.set_depth_format(DepthTileFormat::D32);
        scene.zs.writeback.set_zs_format(ZsFormat::D32);
    });
    assert_breaks(25, "the format D32", float);
    let narrow = spoiled(|rig| rig.scene.target.writeback.set_format(WritebackFormat::R8));
    assert_breaks(25, "YTR with the channels R8", narrow);
    assert_breaks(25, "YTR with depth", spoiled(|rig| rig.depth.control.set_ytr(true)));
    let stencil = spoiled(|Rig { scene, .. }| {
        scene.framebuffer.parameters.zs.set_stencil_write(true);
        scene.zs.writeback.set_stencil_format(StencilFormat::S8);
    });
    assert_breaks(25, "separate stencil", stencil);
    let layered = spoiled(|Rig { scene, .. }| {
        let layout = &mut scene.framebuffer.parameters.layout;
        *layout = layout.with_sample_count_log2(2).with_sample_pattern(SamplePattern::Rotated4x);
        scene.zs.writeback.set_zs_msaa(Msaa::Layered);
    });
    assert_breaks(25, "4 samples", layered);
}

#[test]
fn a_body_is_aligned_whole_and_after_its_headers() {
    assert_breaks(17, "AfbcTarget.header", spoiled(|rig| rig.colour.header += 16));
    assert_breaks(17, "AfbcTarget.body", spoiled(|rig| rig.colour.body += 16));
    assert_breaks(25, "does not follow", spoiled(|rig| rig.colour.body = rig.colour.header + 128));
    assert_breaks(25, "does not follow", spoiled(|rig| rig.colour.header = rig.colour.body + 64));
    assert_breaks(25, "a body of", spoiled(|rig| rig.colour.body_size -= 1));
}

#[test]
fn what_mesa_never_sets_is_unknown() {
    let spoilers: [fn(&mut Rig); 4] = [
        |rig| rig.colour.control.set_sparse(false),
        |rig| rig.colour.control.set_chunk_size(8),
        |rig| rig.colour.row_stride = Reserved(3),
        |rig| rig.depth.body_size = 9 * 1024,
    ];
    assert_eq!(spoilers.map(|spoil| spoiled(spoil).unwrap_err().cause()), [Cause::Unknown; 4]);
    let mut rig = Rig::rendered();
    rig.surface.row_stride = 48;
    assert_eq!(rig.fetch(0, 0).unwrap_err().cause(), Cause::Unknown);
}
