//! Transaction elimination, and what rule 26 refuses.

use embla_hw::crc;

use super::rules::assert_breaks;
use super::*;
use crate::{Cause, Counters};

const RED: u32 = 0xff00_00ff;
const STRAY: u32 = 0x1234_5678;

/// A scene that writes only its colour, with checksums that are written but not read.
fn setup() -> (Bench, Scene) {
    let mut bench = Bench::new("t860");
    let mut scene = Scene::new(&mut bench);
    scene.zs.crc_base = bench.reserve(crc::buffer_bytes(SIDE, SIDE));
    scene.zs.crc_row_stride = crc::row_stride(SIDE);
    let zs = &mut scene.framebuffer.parameters.zs;
    *zs = zs.with_depth_write(false).with_crc_write(true);
    (bench, scene)
}

/// The first pixel, after another writer has changed it and the scene is rendered again.
fn after_a_stray_write(bench: &mut Bench, scene: &Scene) -> u32 {
    bench.write(scene.target.buffer.base, &STRAY.to_le_bytes());
    scene.render(bench).unwrap();
    bench.read(scene.target.buffer.base)
}

#[test]
fn a_tile_is_skipped_only_if_its_checksum_is_read_and_matches() {
    let (mut bench, mut scene) = setup();
    scene.render(&mut bench).unwrap();
    assert_eq!(after_a_stray_write(&mut bench, &scene), RED);
    scene.framebuffer.parameters.zs.set_crc_read(true);
    assert_eq!(after_a_stray_write(&mut bench, &scene), STRAY);
    scene.target.clear = [RED - 1; 4];
    assert_eq!(after_a_stray_write(&mut bench, &scene), RED - 1);
}

#[test]
fn a_pass_that_writes_no_checksums_leaves_them_stale() {
    let (mut bench, mut scene) = setup();
    scene.render(&mut bench).unwrap();
    let zs = scene.framebuffer.parameters.zs;
    (scene.target.clear, scene.framebuffer.parameters.zs) = ([STRAY; 4], zs.with_crc_write(false));
    scene.render(&mut bench).unwrap();
    (scene.target.clear, scene.framebuffer.parameters.zs) = ([RED; 4], zs.with_crc_read(true));
    scene.render(&mut bench).unwrap();
    assert_eq!(bench.read::<u32>(scene.target.buffer.base), STRAY);
}

#[test]
fn zeroed_checksums_are_those_of_black_tiles() {
    let (mut bench, mut scene) = setup();
    scene.framebuffer.parameters.zs.set_crc_read(true);
    scene.target.clear = [0; 4];
    assert_eq!(after_a_stray_write(&mut bench, &scene), STRAY);
}

#[test]
fn an_unchanged_frame_moves_only_its_checksums() {
    let (mut bench, mut scene) = setup();
    let counts =
        |it: Counters| [it.tiles_written, it.tiles_eliminated, it.written_bytes, it.traffic];
    scene.render(&mut bench).unwrap();
    let first = u64::from(4 * SIDE * SIDE) + 9 * 8;
    assert_eq!(counts(bench.model.counters()), [9, 0, first, first]);
    scene.framebuffer.parameters.zs.set_crc_read(true);
    scene.render(&mut bench).unwrap();
    assert_eq!(counts(bench.model.counters()), [9, 9, first + 9 * 8, first + 9 * 16]);
}

#[test]
fn rule_26_checksums_suit_only_some_passes() {
    let spoiled = |spoil: fn(&mut Scene)| {
        let (mut bench, mut scene) = setup();
        spoil(&mut scene);
        scene.render(&mut bench)
    };
    let small = spoiled(|scene| scene.framebuffer.parameters.layout.set_tile_size_log2(7));
    assert_breaks(26, "tiles of 128 pixels", small);
    let wide = spoiled(|scene| {
        scene.target.tile.set_format(TileFormat::Raw64);
        scene.target.writeback.set_format(WritebackFormat::Raw64);
    });
    assert_breaks(26, "8 bytes a pixel", wide);
    let nowhere = spoiled(|scene| {
        scene.framebuffer.parameters.zs.set_has_zs_extension(false);
        scene.fragment.framebuffer.set_has_zs_extension(false);
        // The target's record now comes first.
        scene.zs = ZsExtension::read(&scene.target.pack());
    });
    assert_breaks(26, "nowhere to go", nowhere);
    assert_breaks(26, "a stride of 24", spoiled(|scene| scene.zs.crc_row_stride = 3 * 8));
    assert_breaks(17, "crc_base", spoiled(|scene| scene.zs.crc_base += 8));
    let unwritten = spoiled(|scene| scene.target.writeback.set_enable(false));
    assert_eq!(unwritten.unwrap_err().cause(), Cause::Unknown);
}

#[test]
fn rule_26_checksums_need_a_single_target() {
    let (mut bench, mut scene) = setup();
    let unwritten = RenderTarget { tile: scene.target.tile, ..Default::default() };
    let framebuffer = bench.put([&[0; 256][..], &unwritten.pack()].concat());
    scene.framebuffer.parameters.layout.set_render_target_count(2);
    let pointer = scene.fragment.framebuffer.with_pointer(framebuffer).with_render_target_count(2);
    (scene.fragment.framebuffer, scene.draw.draw.thread_storage) =
        (pointer, GpuVa(pointer.into_bits()));
    assert_breaks(26, "2 targets", scene.render(&mut bench));
}
