//! What valid passes leave in memory.

use super::*;

fn setup() -> (Bench, Scene) {
    let mut bench = Bench::new("t860");
    let scene = Scene::new(&mut bench);
    (bench, scene)
}

#[test]
fn a_pass_clears_draws_and_stays_inside_its_framebuffer() {
    let (mut bench, scene) = setup();
    scene.render(&mut bench).unwrap();
    let row = [7, 8, 23, 24, 39, 40].map(|x| scene.depth(&bench, x, 8));
    assert_eq!(row, [1.0, 0.25, 0.25, 1.0, 1.0, 0.0]);
    assert_eq!(bench.read::<[u8; 4]>(scene.target.buffer.base), [255, 0, 0, 255]);
    assert_eq!(bench.model.counters().writeback_bytes, u64::from(SIDE * SIDE * 8));
}

#[test]
fn only_drawn_tiles_are_written_unless_clean_ones_are_asked_for() {
    let (mut bench, mut scene) = setup();
    scene.zs.writeback.set_zs_clean_pixel_write(false);
    scene.render(&mut bench).unwrap();
    assert_eq!([0, 31, 32].map(|x| scene.depth(&bench, x, 0)), [1.0, 1.0, 0.0]);
}

#[test]
fn tiled_write_back_interleaves_and_swizzles() {
    let (mut bench, mut scene) = setup();
    scene.zs.writeback.set_zs_block_format(BlockFormat::TiledUInterleaved);
    scene.zs.zs.row_stride = 3 * 1024;
    scene.target.writeback.set_swizzle(Swizzle::parse(b"BGRA"));
    scene.render(&mut bench).unwrap();
    // The quarters of a tile go top left, top right, bottom right, bottom left.
    let quarters = [0, 1, 2, 3].map(|quarter| scene.depth(&bench, 0, quarter));
    assert_eq!(quarters, [1.0, 1.0, 0.25, 1.0]);
    assert_eq!(bench.read::<[u8; 4]>(scene.target.buffer.base), [0, 0, 255, 255]);
}

#[test]
fn a_query_counts_four_for_a_pixel_in_the_slots_of_present_cores() {
    for samples_log2 in [0, 2] {
        let (mut bench, mut scene) = setup();
        if samples_log2 > 0 {
            let layout = &mut scene.framebuffer.parameters.layout;
            *layout = layout
                .with_sample_count_log2(samples_log2)
                .with_sample_pattern(SamplePattern::Rotated4x);
            scene.zs.writeback.set_zs_msaa(Msaa::Layered);
            scene.target.writeback.set_msaa(Msaa::Average);
            scene.state.multisample.set_multisample_enable(true);
        }
        scene.draw.draw.flags.set_occlusion(OcclusionMode::Counter);
        scene.draw.draw.occlusion = bench.reserve(40);
        scene.render(&mut bench).unwrap();
        assert_eq!(bench.read::<[u64; 5]>(scene.draw.draw.occlusion), [0, 0, 0, 0, 16 * 16 * 4]);
    }
}

#[test]
fn state_is_read_by_the_fragment_job_not_the_tiler() {
    let (mut bench, mut scene) = setup();
    scene.tile(&mut bench).unwrap();
    scene.state.multisample.set_depth_function(CompareFunc::Greater);
    bench.write(scene.draw.draw.state, &scene.state.pack());
    scene.shade(&mut bench).unwrap();
    assert_eq!(scene.depth(&bench, 8, 8), 1.0);
}

#[test]
fn a_polygon_list_can_be_read_until_its_heap_is_taken() {
    let (mut bench, mut scene) = setup();
    scene.fragment.bounds.set_max_x(0);
    scene.render(&mut bench).unwrap();
    assert_eq!([8, 16].map(|x| scene.depth(&bench, x, 8)), [0.25, 0.0]);
    scene.fragment.bounds = scene.fragment.bounds.with_min_x(1).with_max_x(2);
    scene.shade(&mut bench).unwrap();
    assert_eq!(scene.depth(&bench, 16, 8), 0.25);

    let mut next = Scene::new(&mut bench);
    next.framebuffer.tiler.heap_start = scene.framebuffer.tiler.heap_start;
    next.tile(&mut bench).unwrap();
    assert_eq!(scene.shade(&mut bench).unwrap_err().cause(), crate::Cause::Rule(14));
}

#[test]
fn jobs_without_a_dependency_swap() {
    for (dependency, zero_is_last) in [(0, true), (1, false)] {
        let mut bench = Bench::new("t860");
        let word = bench.reserve(8);
        let mut clock =
            WriteValueJob { header: header(JobType::WriteValue, 2, dependency), ..zeroing(word) };
        clock.control.set_value(WriteValueType::CycleCounter);
        let first = bench.chain(&[&zeroing(word).pack(), &clock.pack()]);
        bench.submit(first, Requirements::CYCLE_COUNT).unwrap();
        assert_eq!(bench.read::<u64>(word) == 0, zero_is_last);
    }
}

#[test]
fn a_job_is_read_early_unless_prefetch_is_suppressed() {
    for suppress in [false, true] {
        let mut bench = Bench::new("t860");
        let word = bench.put([1; 8]);
        let second = WriteValueJob { header: header(JobType::WriteValue, 2, 1), ..zeroing(word) };
        let second = bench.put(second.pack());
        // Zeroing the second job's address makes it fault, if it is read afterwards.
        let mut first = zeroing(GpuVa(second.0 + JobHeader::SIZE as u64));
        first.header.next = second;
        first.header.control.set_suppress_prefetch(suppress);
        let first = bench.put(first.pack());
        assert_eq!(bench.submit(first, Requirements::NONE).is_err(), suppress);
    }
}
