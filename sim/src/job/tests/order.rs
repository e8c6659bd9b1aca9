//! The order of workgroups and tiles, as racing stores show it.

use embla_hw::isa::{IndexFormat, LdStOp, LdStReg, reg};

use super::shaders::*;
use super::*;

/// Each workgroup writes its id to its own word and then, wrongly, to the next group's.
fn overwriting_neighbours<const GROUPS: usize>(seed: u64) -> [u32; GROUPS] {
    let mut bench = Bench::new("t860");
    bench.model.set_seed(seed);
    let words = bench.reserve(4 * GROUPS as u64 + 4);
    let own = store(LdStReg::R27).with_index_reg(LdStReg::GroupId).with_index_shift(2);
    let own = own.with_index_format(IndexFormat::U32);
    let code = [
        copy(26, reg::CONSTANT, 0xff, words.0),
        alone(access(LdStOp::Mov, 27).with_mask(1).with_arg_reg(LdStReg::GroupId)),
        alone(own),
        alone(own.with_offset(4)),
    ];
    let state = state_of(&mut bench, &code);
    let job = with_groups(dispatch(&mut bench, state, 6), GROUPS as u32);
    bench.run(&[&job.pack()]).unwrap();
    bench.read(words)
}

#[test]
fn a_race_between_workgroups_shows_and_is_the_same_in_every_run() {
    const GROUPS: usize = 8192;
    let wrong = |words: &[u32]| words.iter().zip(0..).filter(|(word, id)| *word != id).count();
    assert_eq!(wrong(&overwriting_neighbours::<GROUPS>(0)), 0);
    let shuffled = overwriting_neighbours::<GROUPS>(1);
    assert!((GROUPS / 3..GROUPS * 2 / 3).contains(&wrong(&shuffled)));
    assert!((0..3).all(|_| overwriting_neighbours(1) == shuffled));
    assert!(overwriting_neighbours(2) != shuffled);
    assert_eq!(overwriting_neighbours(1), [0, 0]);
}

/// With rows of no length, the two rows of blocks write their depths to the same words. The
/// shader's store keeps the job on one host thread.
#[test]
fn tiles_are_shuffled_too() {
    let last_depth = |seed| {
        let mut bench = Bench::new("t860");
        bench.model.set_seed(seed);
        let (mut scene, word) = (Scene::new(&mut bench), bench.reserve(4));
        scene.state.shader = storing_state(&mut bench, word).shader;
        scene.state.properties.set_has_side_effects(true);
        scene.fragment.bounds = scene.fragment.bounds.with_max_x(0);
        let corners = [[0.0, 32.0], [16.0, 32.0], [0.0, 40.0], [16.0, 40.0]];
        let corners: [[f32; 4]; 4] = corners.map(|[x, y]| [x, y, 0.25, 1.0]);
        bench.write(scene.draw.draw.position, bytemuck::bytes_of(&corners));
        scene.zs.zs.row_stride = 0;
        scene.render(&mut bench).unwrap();
        scene.depth(&bench, 0, 0)
    };
    assert_eq!([0, 1].map(last_depth), [0.25, 1.0]);
}
