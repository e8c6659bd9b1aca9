//! Work that outlasts the kernel's 500 ms is cut into chains that do not.

use std::fs;
use std::process::Command;

use embla_tests::Resource::Storage;
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, Load, alone, shader, vk};

use crate::passes::COVER;

const TURNS: u32 = 300;

const CHURN: &str = "#version 450
    layout(push_constant) uniform Push { uint turns; };
    uint churn(uint x) {
        for (uint n = 0u; n < turns; n++) x = (x ^ x >> 7) * 2654435761u + n;
        return x;
    }\n";

fn churn(x: u32) -> u32 {
    (0..TURNS).fold(x, |x, n| (x ^ x >> 7).wrapping_mul(2_654_435_761).wrapping_add(n))
}

fn on_a_slow_model(body: impl FnOnce(&Gpu)) {
    alone::run(|command| _ = command.env("EMBLA_SIM_MHZ", "60"), || body(&Gpu::embla()));
}

fn assert_churned(words: &[u32]) {
    assert!((0..).zip(words).step_by(97).all(|(n, &word)| word == churn(n)));
}

#[test]
fn a_long_dispatch_ends_on_a_model_ten_times_slower() {
    on_a_slow_model(|gpu| {
        let main = "layout(local_size_x = 64) in;
            layout(binding = 0) buffer Words { uint words[]; };
            void main() { words[gl_GlobalInvocationID.x] = churn(gl_GlobalInvocationID.x); }";
        let words = gpu.storage_buffer(&vec![0_u32; 1 << 19]);
        let code = shader::glsl("comp", &format!("{CHURN}{main}"));
        let pipeline = gpu.compute_pipeline(&code, gpu.bindings(&[Storage(words)]));
        gpu.run(|commands| {
            commands.bind(&pipeline);
            commands.push(&pipeline, &[TURNS]);
            commands.dispatch([1 << 13, 1, 1]);
        });
        assert_churned(&words.read());
    });
}

#[test]
fn a_long_pass_ends_on_a_model_ten_times_slower() {
    on_a_slow_model(|gpu| {
        let main = "layout(location = 0) out uint word;
            void main() { word = churn(uint(gl_FragCoord.x) + 1024u * uint(gl_FragCoord.y)); }";
        let (vertex, fragment) =
            (shader::glsl("vert", COVER), shader::glsl("frag", &format!("{CHURN}{main}")));
        let target = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 1024, 512));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let pipeline =
            gpu.graphics_pipeline(&pass, gpu.bindings(&[]), GraphicsDesc::new(&vertex, &fragment));
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.push(&pipeline, &[TURNS]);
                commands.draw(3);
            });
        });
        assert_churned(&gpu.download(&target, 0));
    });
}

/// Any two of the indices span 65,536 vertices, which look too costly for one chain.
#[test]
fn cutting_an_indexed_draw_does_not_multiply_its_vertices() {
    let counters = tempfile::NamedTempFile::new().unwrap();
    let draw = || {
        let main = "layout(location = 0) flat out uint word;
            void main() {
                word = churn(churn(churn(uint(gl_VertexIndex)) + 1u) + 1u);
                gl_Position = vec4(float(gl_VertexIndex & 1) - 0.5, 0.0, 0.0, 1.0);
                gl_PointSize = 1.0;
            }";
        let pass_on = "#version 450
            layout(location = 0) flat in uint word;
            layout(location = 0) out uint result;
            void main() { result = word; }";
        let (vertex, fragment) =
            (shader::glsl("vert", &format!("{CHURN}{main}")), shader::glsl("frag", pass_on));
        let gpu = Gpu::embla();
        let target = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 2, 1));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let mut desc = GraphicsDesc::new(&vertex, &fragment);
        desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.push(&pipeline, &[0_u32]);
                commands.draw_indexed(gpu.index_buffer(&[[0_u32, 65_535]; 100]));
            });
        });
        assert_eq!(gpu.download::<u32>(&target, 0), [2, 65_537]);
    };
    let prepare = |command: &mut Command| _ = command.env("EMBLA_SIM_COUNTERS", counters.path());
    if alone::run(prepare, draw).is_some() {
        let counters = fs::read_to_string(counters).unwrap();
        let counts = counters.split_whitespace().filter_map(|it| it.strip_prefix("vertices="));
        let vertices: u32 = counts.map(|count| count.parse::<u32>().unwrap()).sum();
        assert!((200..1000).contains(&vertices), "{vertices}");
    }
}
