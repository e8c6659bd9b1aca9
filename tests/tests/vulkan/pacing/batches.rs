//! What ends a batch, other than time.

use embla_tests::Resource::{Array, Storage, Texture};
use embla_tests::{Access, Gpu, GraphicsDesc, ImageDesc, Load, Pipeline, chains, shader, vk};

use crate::passes::COVER;

#[test]
fn coarse_barriers_between_unrelated_dispatches_add_no_chain() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let code = "#version 450
            layout(binding = 0) buffer Number { uint number; };
            void main() { number *= 3u; }";
        let numbers = Vec::from_iter((0..10_u32).map(|n| gpu.storage_buffer(&[n])));
        let sets = Vec::from_iter(numbers.iter().map(|&it| gpu.bindings(&[Storage(it)])));
        let pipeline = gpu.compute_pipeline(&shader::glsl("comp", code), sets[0]);
        let mask = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let chains = chains::during(|| {
            gpu.run(|c| {
                for &bindings in &sets {
                    c.bind(&Pipeline { bindings, ..pipeline });
                    c.dispatch([1; 3]);
                    c.barrier(Access::ANY_WRITE, Access { mask, ..Access::ANY_WRITE });
                }
            });
        });
        assert_eq!(chains.len(), 1);
        assert!(numbers.iter().flat_map(|it| it.read::<u32>()).eq((0..30).step_by(3)));
    });
}

/// Each change of the set takes 40 bytes for each texture, and the draws together over 32 MiB.
#[test]
fn descriptor_tables_count_towards_the_memory_of_a_batch() {
    const TEXTURES: usize = 128;
    const DRAWS: usize = 7000;
    chains::run(|| {
        let fragment = format!(
            "#version 450
            layout(binding = 0) uniform usampler2D textures[{TEXTURES}];
            layout(push_constant) uniform Push {{ int index; }};
            layout(location = 0) out uint word;
            void main() {{ word = textureLod(textures[index], vec2(0.5), 0.0).x; }}"
        );
        // The array is over the limit for samplers, as in programs that take bindless for granted.
        let gpu = Gpu::new(embla_tests::Config { validation: false, ..Default::default() });
        let sampler = gpu.sampler(&Default::default());
        let sets = [5_u32, 9].map(|word| {
            let texture = gpu.image(ImageDesc::texture(vk::Format::R32_UINT, 1, 1));
            gpu.upload(&texture, 0, &[word]);
            gpu.bindings(&[Array(&[Texture(texture.view, sampler); TEXTURES])])
        });
        let target = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 1, 1));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let (vertex, fragment) = (shader::glsl("vert", COVER), shader::glsl("frag", &fragment));
        let pipeline = gpu.graphics_pipeline(&pass, sets[0], GraphicsDesc::new(&vertex, &fragment));
        let batches = |sets: &[_]| {
            let chains = chains::during(|| {
                gpu.run(|c| {
                    c.render(&pass, || {
                        c.push(&pipeline, &[TEXTURES as u32 - 1]);
                        for &bindings in sets.iter().cycle().take(DRAWS) {
                            c.bind(&Pipeline { bindings, ..pipeline });
                            c.draw(3);
                        }
                    });
                });
            });
            let count = chains.iter().filter(|chain| chain["vertices"] != 0).count();
            (count, gpu.download::<u32>(&target, 0)[0])
        };
        assert_eq!([&sets[..1], &sets].map(batches), [(1, 5), (2, 9)]);
    });
}
