//! Probes of things that Mesa does, but never together.

use embla_tests::Resource::{Storage, Uniform};
use embla_tests::{Gpu, GraphicsDesc, Load, vk};

use super::reading::Reading;
use super::rig::{self, BLACK, RGBA8, SIDE, spirv};

/// Twelve vectors of uniforms, in a compute shader and in one that calls a blend shader.
pub(super) fn many_uniforms(gpu: &Gpu) -> Reading {
    let words = rig::noise(48);
    let fold = |first: u32| {
        let lane = |lane| words.iter().skip(lane).step_by(4);
        let step = |sum: u32, &word: &u32| sum.wrapping_mul(3).wrapping_add(word);
        [0, 1, 2, 3].map(|nth| lane(nth).fold(first, step))
    };
    let (vectors, result) = (Uniform(gpu.uniform_buffer(&words)), gpu.storage_buffer(&[0_u32; 4]));
    gpu.dispatch(spirv!("fold.comp"), &[vectors, Storage(result)], [1; 3]);

    let (vertex, fragment) = (spirv!("cover.vert"), spirv!("fold.frag"));
    let image = rig::target(gpu, vk::Format::R32G32B32A32_UINT);
    let desc = GraphicsDesc::new(vertex, fragment);
    rig::draw(gpu, &[(&image, Load::Bits([0; 4]))], desc, &[vectors], &[[0.0; 5]]);
    let found = [result.read::<u32>(), gpu.download::<[u32; 4]>(&image, 0).concat()].concat();
    Reading::exact(found, fold(0).into_iter().chain(rig::pixels().flat_map(|[x, _]| fold(x))))
}

/// A near draw discards its even columns, whose depth still hides a far one.
pub(super) fn early_discard(gpu: &Gpu) -> Reading {
    let (vertex, fragment) = (spirv!("cover.vert"), spirv!("early.frag"));
    let [image, depth] = [RGBA8, vk::Format::D24_UNORM_S8_UINT].map(|it| rig::target(gpu, it));
    let desc = GraphicsDesc::new(vertex, fragment).with_depth_test(vk::CompareOp::LESS);
    let draws = [rig::paint([1.0; 4], 0.25), rig::paint([0.5; 4], 0.5)];
    rig::draw(gpu, &[(&image, BLACK), (&depth, Load::DepthStencil(1.0, 0))], desc, &[], &draws);
    let expected = rig::pixels().map(|[x, _]| if x % 2 == 0 { 0 } else { u32::MAX });
    Reading::exact(gpu.download::<u32>(&image, 0), expected)
}

/// Each pixel of a multisampled pass stores its number.
pub(super) fn multisampled_stores(gpu: &Gpu) -> Reading {
    let (vertex, fragment) = (spirv!("cover.vert"), spirv!("mark.frag"));
    let (image, marks) = (rig::multisampled(gpu, RGBA8), vec![0_u32; (SIDE * SIDE) as usize]);
    let (marks, desc) = (gpu.storage_buffer(&marks), GraphicsDesc::new(vertex, fragment));
    rig::draw(
        gpu,
        &[(&image, BLACK)],
        desc,
        &[Storage(marks)],
        &[rig::paint([SIDE as f32; 4], 0.0)],
    );
    Reading::exact(marks.read::<u32>(), 1..=SIDE * SIDE)
}
