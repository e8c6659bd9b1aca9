//! Passes that are long in their fragments or their vertices, and one that is not.

use embla_tests::Resource::{self, Uniform};
use embla_tests::{
    Access, Commands, Gpu, GraphicsDesc, Image, ImageDesc, Load, Pass, Pipeline, chains, shader, vk,
};

use super::{
    CHEAP_RUNS, PUSHED, SLOW, THREADS, TURNS, assert_churned, churn, churning, on_both_interfaces,
    outlast_a_chain,
};

/// The target has a pixel for each of [`THREADS`].
const SIDE: u32 = THREADS.isqrt();

/// Each three vertices cover the target once.
const LAYERS: &str = "#version 450
    void main() {
        int corner = gl_VertexIndex % 3;
        gl_Position = vec4(vec2(corner & 1, corner >> 1) * 4.0 - 1.0, 0.5, 1.0);
    }";

pub(super) struct Canvas {
    pub(super) target: Image,
    pass: Pass,
    pub(super) pipeline: Pipeline,
}

impl Canvas {
    fn new(gpu: &Gpu, format: vk::Format, desc: GraphicsDesc, resources: &[Resource]) -> Self {
        let target = gpu.image(ImageDesc::target(format, SIDE, SIDE));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        Self { target, pipeline: gpu.graphics_pipeline(&pass, gpu.bindings(resources), desc), pass }
    }

    /// Each fragment churns the number of its pixel. `count` declares `turns`.
    pub(super) fn churning(gpu: &Gpu, count: &str, resources: &[Resource]) -> Self {
        let main = format!(
            "layout(location = 0) out uint word;
            void main() {{ word = churn(uint(gl_FragCoord.x) + {SIDE}u * uint(gl_FragCoord.y)); }}"
        );
        let (vertex, fragment) = (shader::glsl("vert", LAYERS), churning("frag", count, &main));
        Self::new(gpu, vk::Format::R32_UINT, GraphicsDesc::new(&vertex, &fragment), resources)
    }

    pub(super) fn record(&self, c: &Commands, turns: u32, draw: impl FnOnce()) {
        c.render(&self.pass, || {
            c.bind(&self.pipeline);
            c.push(&self.pipeline, &[turns]);
            draw();
        });
    }
}

/// Draws cheap frames, and one more after `lengthen` has sent the loop to its limit.
fn lengthen_loop(gpu: &Gpu, count: &str, wanted: Resource, lengthen: impl FnOnce()) {
    let canvas = Canvas::churning(gpu, count, &[wanted]);
    let frame = || gpu.run(|c| canvas.record(c, 0, || c.draw(3)));
    (0..CHEAP_RUNS).for_each(|_| frame());
    lengthen();
    outlast_a_chain(frame);
    assert_churned(&gpu.download(&canvas.target, 0), TURNS);
}

#[test]
fn a_fragment_loop_goes_from_one_turn_to_its_limit() {
    on_both_interfaces(|gpu| {
        let count = format!(
            "layout(binding = 0) uniform Count {{ uint wanted; }};
            #define turns min(wanted, {TURNS}u)"
        );
        let wanted = gpu.uniform_buffer(&[1_u32]);
        lengthen_loop(gpu, &count, Uniform(wanted), || wanted.write(&[u32::MAX]));
    });
}

/// Only the limit is known, as when rays start to miss what they used to hit at once.
#[test]
fn a_fragment_loop_stops_leaving_early() {
    on_both_interfaces(|gpu| {
        let count = format!(
            "layout(binding = 0) readonly buffer Count {{ uint wanted; }};
            #define turns {TURNS}u && n != wanted"
        );
        let wanted = gpu.storage_buffer(&[1_u32]);
        lengthen_loop(gpu, &count, Resource::Storage(wanted), || wanted.write(&[u32::MAX]));
    });
}

#[test]
fn a_new_pipeline_has_a_long_fragment_loop() {
    on_both_interfaces(|gpu| {
        let canvas = Canvas::churning(gpu, PUSHED, &[]);
        outlast_a_chain(|| gpu.run(|c| canvas.record(c, TURNS, || c.draw(3))));
        assert_churned(&gpu.download(&canvas.target, 0), TURNS);
    });
}

/// Adds up 200 layers, after `cheap_frames` of one. `draw` draws so many.
fn blend_layers(cheap_frames: usize, draw: impl Fn(&Commands, u32)) {
    const DEPTH: u8 = 200;
    const LAYER_TURNS: u32 = 12;
    on_both_interfaces(|gpu| {
        let main = "layout(location = 0) out vec4 color;
            void main() { color = vec4(1, churn(uint(gl_FragCoord.x)) >> 31, 0, 0) / 255.0; }";
        let (vertex, fragment) = (shader::glsl("vert", LAYERS), churning("frag", PUSHED, main));
        let (mut desc, one) = (GraphicsDesc::new(&vertex, &fragment), vk::BlendFactor::ONE);
        desc.target =
            desc.target.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        let canvas = Canvas::new(gpu, vk::Format::R8G8B8A8_UNORM, desc, &[]);
        let frame = |layers| gpu.run(|c| canvas.record(c, LAYER_TURNS, || draw(c, layers)));
        (0..cheap_frames).for_each(|_| frame(1));
        outlast_a_chain(|| frame(DEPTH.into()));
        let pixel = |n| [DEPTH, DEPTH * (churn(n % SIDE, LAYER_TURNS) >> 31) as u8, 0, 0];
        assert!(gpu.download::<[u8; 4]>(&canvas.target, 0).into_iter().eq((0..THREADS).map(pixel)));
    });
}

#[test]
fn one_layer_becomes_hundreds_of_instances() {
    blend_layers(CHEAP_RUNS, |c, layers| unsafe { c.device.cmd_draw(c.raw, 3, layers, 0, 0) });
}

#[test]
fn one_layer_becomes_hundreds_of_draws() {
    blend_layers(CHEAP_RUNS, |c, layers| (0..layers).for_each(|_| c.draw(3)));
}

#[test]
fn one_layer_becomes_a_draw_of_hundreds() {
    blend_layers(CHEAP_RUNS, |c, layers| c.draw(3 * layers));
}

#[test]
fn a_new_pipeline_draws_hundreds_of_layers() {
    blend_layers(0, |c, layers| c.draw(3 * layers));
}

/// Each vertex is a point on the pixel of its number, which it churns.
fn churning_points(gpu: &Gpu) -> Canvas {
    let main = format!(
        "layout(location = 0) flat out uint word;
        void main() {{
            word = churn(uint(gl_VertexIndex));
            vec2 pixel = vec2(gl_VertexIndex % {SIDE}, gl_VertexIndex / {SIDE} % {SIDE}) + 0.5;
            gl_Position = vec4(pixel * 2.0 / {SIDE}.0 - 1.0, 0.0, 1.0);
            gl_PointSize = 1.0;
        }}"
    );
    let pass_on = "#version 450
        layout(location = 0) flat in uint word;
        layout(location = 0) out uint result;
        void main() { result = word; }";
    let (vertex, fragment) = (churning("vert", PUSHED, &main), shader::glsl("frag", pass_on));
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    Canvas::new(gpu, vk::Format::R32_UINT, desc, &[])
}

#[test]
fn a_vertex_loop_is_long_at_once_or_after_cheap_frames() {
    on_both_interfaces(|gpu| {
        for cheap_frames in [0, CHEAP_RUNS] {
            let canvas = churning_points(gpu);
            let frame = |turns| gpu.run(|c| canvas.record(c, turns, || c.draw(THREADS)));
            (0..cheap_frames).for_each(|_| frame(1));
            outlast_a_chain(|| frame(TURNS));
            assert_churned(&gpu.download(&canvas.target, 0), TURNS);
        }
    });
}

/// The range of the indices grows from their count to far more than one chain could shade.
#[test]
fn scattered_indices_shade_vertices_in_proportion() {
    const COUNT: u32 = 300;
    chains::run_with_each(&[&[SLOW]], || {
        let gpu = &Gpu::embla();
        let canvas = churning_points(gpu);
        for step in [1, 7, 53, 3001] {
            let indices = Vec::from_iter((0..COUNT).map(|n| n * step));
            let buffer = gpu.index_buffer(&indices);
            let chains =
                chains::during(|| gpu.run(|c| canvas.record(c, 100, || c.draw_indexed(buffer))));
            let vertices = chains::total(&chains, "vertices") as u32;
            assert!((COUNT..=8 * COUNT).contains(&vertices), "{vertices} at a step of {step}");
            let words = gpu.download::<u32>(&canvas.target, 0);
            assert!(indices.iter().all(|&n| words[(n % THREADS) as usize] == churn(n, 100)));
        }
    });
}

/// The model fails a chain that could be the fourth.
#[test]
fn chains_behind_a_split_pass_leave_room_in_the_slots() {
    chains::run_with_each(&[&[SLOW]], || {
        let gpu = &Gpu::embla();
        let (long, short) =
            (Canvas::churning(gpu, PUSHED, &[]), Canvas::churning(gpu, PUSHED, &[]));
        let filled = gpu.destination_buffer(&[0_u32]);
        let frame = |c: &Commands| {
            long.record(c, TURNS, || c.draw(3));
            unsafe { c.device.cmd_fill_buffer(c.raw, filled.raw, 0, 4, 7) };
            short.record(c, 1, || c.draw(3));
        };
        // The first frame waits for measurements, which leaves room anyway.
        gpu.run(frame);
        let chains = outlast_a_chain(|| gpu.run(frame));
        let [fragments, others] = chains::by_slot(&chains);
        let ([.., last_but_one, _, _], [_, fill, vertices]) = (&fragments[..], &others[..]) else {
            panic!("{chains:?}");
        };
        assert!(fill["after"] < last_but_one["nth"], "the fill need not wait: {chains:?}");
        assert_eq!(vertices["after"], last_but_one["nth"]);
        assert_eq!(filled.read::<u32>(), [7]);
        assert_churned(&gpu.download(&long.target, 0), TURNS);
    });
}

/// The pixels and the clock are both about a fortieth of a board's.
#[test]
fn a_settled_frame_with_a_few_lights_is_two_chains_whatever_its_barriers() {
    chains::run_with_each(&[&[SLOW]], || {
        let mesh = "#version 450
            void main() {
                int cell = gl_VertexIndex / 6, corner = gl_VertexIndex % 6;
                corner -= corner / 3 * 2;
                ivec2 at = ivec2(cell % 16, cell / 16) + ivec2(corner & 1, corner >> 1);
                gl_Position = vec4(vec2(at) / 8.0 - 1.0, 0.0, 1.0);
            }";
        let lit = "#version 450
            layout(binding = 0) uniform Lights { vec4 lights[64]; int count; };
            layout(location = 0) out vec4 color;
            void main() {
                color = vec4(0);
                for (int n = 0; n < count; n++) {
                    vec3 ray = normalize(lights[n].xyz - vec3(gl_FragCoord.xy, 0));
                    color += max(ray.z, 0.0) * lights[n].w;
                }
            }";
        let gpu = &Gpu::embla();
        let mut lights = vec![[0.0, 0.0, 1e4, 0.05]; 64];
        lights.push([f32::from_bits(4); 4]);
        let (vertex, fragment) = (shader::glsl("vert", mesh), shader::glsl("frag", lit));
        let (desc, lights) = (GraphicsDesc::new(&vertex, &fragment), gpu.uniform_buffer(&lights));
        let canvas = Canvas::new(gpu, vk::Format::R8G8B8A8_UNORM, desc, &[Uniform(lights)]);
        let mask = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let everything = Access { mask, ..Access::ANY_WRITE };
        let frame = |barriers: usize| {
            let record = |c: &Commands| {
                (0..barriers).for_each(|_| c.barrier(everything, everything));
                canvas.record(c, 0, || c.draw(6 * 16 * 16));
                (0..barriers).for_each(|_| c.barrier(everything, everything));
            };
            chains::during(|| gpu.run(record)).len()
        };
        let counts = Vec::from_iter((0..CHEAP_RUNS).map(|_| frame(0)));
        assert!(counts.iter().all(|&count| count <= 22), "{counts:?}");
        assert_eq!([0, 2].map(frame), [2, 2]);
        assert!(gpu.download::<[u8; 4]>(&canvas.target, 0).iter().all(|&it| it == [51; 4]));
    });
}

/// No one pipeline has enough layers to be long.
#[test]
fn many_new_pipelines_draw_a_few_layers_each() {
    const PIPELINES: u8 = 40;
    const LAYERS_EACH: u8 = 5;
    on_both_interfaces(|gpu| {
        let main = "layout(location = 0) out vec4 color;
            void main() { color = vec4(1, churn(uint(gl_FragCoord.x)) >> 31, 0, 0) / 255.0; }";
        let (vertex, fragment) = (shader::glsl("vert", LAYERS), churning("frag", PUSHED, main));
        let (mut desc, one) = (GraphicsDesc::new(&vertex, &fragment), vk::BlendFactor::ONE);
        desc.target =
            desc.target.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        let canvas = Canvas::new(gpu, vk::Format::R8G8B8A8_UNORM, desc, &[]);
        let pipeline = |_| gpu.graphics_pipeline(&canvas.pass, canvas.pipeline.bindings, desc);
        let pipelines = Vec::from_iter((0..PIPELINES).map(pipeline));
        let draw = |c: &Commands| {
            for pipeline in &pipelines {
                c.bind(pipeline);
                c.draw(3 * u32::from(LAYERS_EACH));
            }
        };
        // The second frame is planned from the times of the first.
        for _ in 0..2 {
            outlast_a_chain(|| gpu.run(|c| canvas.record(c, 12, || draw(c))));
            let pixels = gpu.download::<[u8; 4]>(&canvas.target, 0);
            assert!(pixels.iter().all(|pixel| pixel[0] == PIPELINES * LAYERS_EACH));
        }
    });
}

/// The earlier frames had the pipeline, but its one triangle was out of sight.
#[test]
fn hundreds_of_layers_follow_frames_that_covered_nothing() {
    on_both_interfaces(|gpu| {
        let vertex = LAYERS.replace("0.5, 1.0", "0.5 - float(gl_InstanceIndex), 1.0");
        let vertex = shader::glsl("vert", &vertex);
        let main = "layout(location = 0) out vec4 color;
            void main() { color = vec4(1, churn(uint(gl_FragCoord.x)) >> 31, 0, 0) / 255.0; }";
        let fragment = churning("frag", PUSHED, main);
        let (mut desc, one) = (GraphicsDesc::new(&vertex, &fragment), vk::BlendFactor::ONE);
        desc.target =
            desc.target.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        let canvas = Canvas::new(gpu, vk::Format::R8G8B8A8_UNORM, desc, &[]);
        let frame = |layers: u32, hidden| {
            gpu.run(|c| {
                canvas
                    .record(c, 30, || unsafe { c.device.cmd_draw(c.raw, 3 * layers, 1, 0, hidden) })
            })
        };
        (0..CHEAP_RUNS).for_each(|_| frame(1, 1));
        outlast_a_chain(|| frame(100, 0));
        assert!(gpu.download::<[u8; 4]>(&canvas.target, 0).iter().all(|pixel| pixel[0] == 100));
    });
}
