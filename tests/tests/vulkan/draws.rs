//! Which vertices and instances a draw runs, however it has to be cut up.
//!
//! Each point or primitive adds to a pixel of a float target, so a lost or repeated one shows.

use embla_tests::Resource::Storage;
use embla_tests::{Commands, Config, Gpu, GraphicsDesc, ImageDesc, Load, Resource, shader, vk};
use vk::PrimitiveTopology as Topology;

const SIDE: u32 = 16;
const U32: vk::IndexType = vk::IndexType::UINT32;

const ADD: &str = "#version 450
    layout(location = 0) flat in float amount;
    layout(location = 0) out float sum;
    void main() { sum = amount; }";

const PRELUDE: &str = "#version 450
    layout(location = 0) flat out float amount;
    void point(int pixel, float value) {
        gl_Position = vec4((vec2(pixel & 15, pixel >> 4 & 15) + 0.5) / 8.0 - 1.0, 0.0, 1.0);
        gl_PointSize = 1.0;
        amount = value;
    }\n";

/// Floats from binding 0 by vertex and from binding 1 by instance.
const INPUTS: &str =
    "layout(location = 0) in float by_vertex; layout(location = 1) in float by_instance;\n";

struct Sums<'a> {
    vertex: &'a str,
    topology: Topology,
    restart: bool,
    resources: &'a [Resource<'a>],
}

impl<'a> Sums<'a> {
    fn points(vertex: &'a str) -> Self {
        Self { vertex, topology: Topology::POINT_LIST, restart: false, resources: &[] }
    }

    fn run(&self, gpu: &Gpu, draws: impl FnOnce(&Commands)) -> Vec<f32> {
        let target = gpu.image(ImageDesc::target(vk::Format::R32_SFLOAT, SIDE, SIDE));
        let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
        let vertex = shader::glsl("vert", &format!("{PRELUDE}{}", self.vertex));
        let fragment = shader::glsl("frag", ADD);
        let inputs = if self.vertex.contains(INPUTS) { 2 } else { 0 };
        let buffers =
            [vk::VertexInputRate::VERTEX, vk::VertexInputRate::INSTANCE].map(|input_rate| {
                vk::VertexInputBindingDescription {
                    binding: input_rate.as_raw() as u32,
                    stride: 4,
                    input_rate,
                }
            });
        let attributes = [0, 1].map(|n| vk::VertexInputAttributeDescription {
            location: n,
            binding: n,
            format: vk::Format::R32_SFLOAT,
            offset: 0,
        });
        let mut desc = GraphicsDesc::new(&vertex, &fragment);
        (desc.vertex_buffers, desc.attributes) = (&buffers[..inputs], &attributes[..inputs]);
        desc.assembly =
            desc.assembly.topology(self.topology).primitive_restart_enable(self.restart);
        desc.raster.cull_mode = vk::CullModeFlags::FRONT;
        let one = vk::BlendFactor::ONE;
        desc.target =
            desc.target.blend_enable(true).src_color_blend_factor(one).dst_color_blend_factor(one);
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(self.resources), desc);
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                draws(commands);
            });
        });
        gpu.download(&target, 0)
    }
}

fn counting(count: u32, step: f32) -> Vec<f32> {
    (0..count).map(|n| n as f32 * step).collect()
}

#[test]
fn instances_find_their_inputs_at_every_kind_of_padding() {
    let gpu = Gpu::embla();
    let (by_vertex, by_instance) =
        (gpu.vertex_buffer(&counting(64, 1.0)), gpu.vertex_buffer(&counting(8, 100.0)));
    let vertex = format!(
        "{INPUTS}void main() {{ point(gl_VertexIndex + 50 * gl_InstanceIndex, by_vertex + by_instance); }}"
    );
    for (vertices, instances) in [(1, 3), (4, 3), (7, 2), (11, 3), (32, 3), (41, 2), (5, 1)] {
        let sums = Sums::points(&vertex).run(&gpu, |c| {
            c.bind_vertices(0, by_vertex);
            c.bind_vertices(1, by_instance);
            unsafe { c.device.cmd_draw(c.raw, vertices, instances, 3, 2) };
        });
        let expected = (0..256).map(|n| {
            let drawn =
                (3..3 + vertices).contains(&(n % 50)) && (2..2 + instances).contains(&(n / 50));
            if drawn { (n % 50 + n / 50 * 100) as f32 } else { 0.0 }
        });
        assert_eq!(sums, Vec::from_iter(expected), "{vertices} vertices, {instances} instances");
    }
}

#[test]
fn indices_may_lie_billions_apart() {
    let gpu = Gpu::embla();
    let indices = gpu.index_buffer(&[1_u32, 0xffff_fff3, 0x4000_0002]);
    let vertex = "void main() { point(gl_VertexIndex, 1.0 + float(uint(gl_VertexIndex) >> 28)); }";
    let sums = Sums::points(vertex).run(&gpu, |c| c.draw_indexed(indices));
    let mut expected = [0.0; 256];
    (expected[1], expected[0xf3], expected[2]) = (1.0, 16.0, 5.0);
    assert_eq!(sums, expected);
}

#[test]
fn a_vertex_shader_that_stores_runs_only_for_named_vertices() {
    let gpu = Gpu::embla();
    let (seen, indices) =
        (gpu.storage_buffer(&[0_u32; 12]), gpu.index_buffer(&[2_u32, 9, !0, 5, 9]));
    let vertex = "layout(binding = 0) buffer Seen { uint seen[]; };
        void main() { seen[gl_VertexIndex] = 1u; point(0, 0.0); }";
    let sums =
        Sums { vertex, topology: Topology::LINE_STRIP, restart: true, resources: &[Storage(seen)] };
    sums.run(&gpu, |c| c.draw_indexed(indices));
    assert_eq!(seen.read::<u32>(), [0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0]);
}

/// Each vertex's input is the number of an object. No index names those that hold `0xcdcdcdcd`.
#[test]
fn the_gaps_between_indices_neither_fault_nor_loop() {
    const NAMED: [u32; 5] = [1, 2, 32, 33, 70];
    let mut objects = [0xcdcd_cdcd_u32; 74];
    (0..).zip(NAMED).for_each(|(object, index)| objects[index as usize + 3] = object);
    let amounts = [1_f32, 2.0, 4.0, 8.0, 16.0];
    let look_up = ("sum = amounts[object];", amounts);
    let add_up = ("for (uint n = 0; n <= object; n++) sum += amounts[n];", [1., 3., 7., 15., 31.]);
    for robust_buffer_access in [false, true] {
        let gpu = Gpu::new(Config { robust_buffer_access, ..Config::default() });
        for ((body, totals), instances) in [(look_up, 1), (add_up, 1), (look_up, 2), (add_up, 3)] {
            let vertex = format!(
                "{INPUTS}layout(binding = 0) readonly buffer Objects {{ float amounts[]; }};
                void main() {{
                    uint object = floatBitsToUint(by_vertex) - 0x40000000u;
                    float sum = 0.0;
                    {body}
                    point(gl_VertexIndex + 80 * gl_InstanceIndex, sum + by_instance);
                }}"
            );
            let resources = &[Storage(gpu.storage_buffer(&amounts))];
            let sums = Sums { resources, ..Sums::points(&vertex) }.run(&gpu, |c| unsafe {
                c.bind_vertices(
                    0,
                    gpu.vertex_buffer(&objects.map(|n| n.wrapping_add(0x4000_0000))),
                );
                c.bind_vertices(1, gpu.vertex_buffer(&[0_f32; 3]));
                c.device.cmd_bind_index_buffer(c.raw, gpu.index_buffer(&NAMED).raw, 0, U32);
                c.device.cmd_draw_indexed(c.raw, 5, instances, 0, 3, 0);
            });
            let mut expected = [0.0; 256];
            for (instance, nth) in (0..5 * instances as usize).map(|n| (n / 5, n % 5)) {
                expected[NAMED[nth] as usize + 3 + 80 * instance] = totals[nth];
            }
            assert_eq!(sums, expected, "{body} {instances}, robust: {robust_buffer_access}");
        }
    }
}

#[test]
fn a_restart_index_pulls_no_vertex() {
    const FAR: u32 = 100_000;
    let gpu = Gpu::embla();
    let (pixels, indices) = (gpu.storage_buffer(&counting(FAR + 2, 1.0)), [0, 1, !0, FAR, FAR + 1]);
    let vertex = "layout(binding = 0) readonly buffer Mesh { float pixels[]; };
        void main() { point(int(pixels[gl_VertexIndex]), 1.0); }";
    let (topology, resources) = (Topology::LINE_STRIP, &[Storage(pixels)]);
    let sums = Sums { vertex, topology, restart: true, resources }
        .run(&gpu, |c| c.draw_indexed(gpu.index_buffer(&indices)));
    // Each line is one pixel long, and the second lies in row 10.
    let rows: Vec<f32> = sums.chunks(16).map(|row| row.iter().sum()).collect();
    assert_eq!(rows, Vec::from_iter((0..16).map(|row| f32::from(row == 0 || row == 10))));
}

#[test]
fn a_mesh_shades_each_vertex_once_whichever_gaps_it_has_now() {
    let gpu = Gpu::embla();
    let vertex = "layout(binding = 0) buffer Runs { uint runs[]; };
        void main() { atomicAdd(runs[gl_VertexIndex], 1u); point(0, 0.0); }";
    let indices = gpu.index_buffer(&[0_u32; 6]);
    for (mesh, expected) in [
        ([0_u32, 1, 2, 2, 1, 3], [1, 1, 1, 1]),
        ([0, 1, 3, 3, 1, 0], [1, 1, 0, 1]),
        ([0, 2, 3, 3, 2, 0], [1, 0, 1, 1]),
    ] {
        indices.write(&mesh);
        let runs = gpu.storage_buffer(&[0_u32; 4]);
        let (topology, resources) = (Topology::TRIANGLE_LIST, &[Storage(runs)]);
        Sums { vertex, topology, restart: false, resources }.run(&gpu, |c| c.draw_indexed(indices));
        assert_eq!(runs.read::<u32>(), expected);
    }
}

#[test]
fn robust_fetches_stay_in_their_buffers() {
    let gpu = Gpu::new(Config { robust_buffer_access: true, ..Config::default() });
    let (by_vertex, by_instance) =
        (gpu.vertex_buffer(&[1_f32, 2.0, 3.0]), gpu.vertex_buffer(&[10_f32, 20.0]));
    let vertex = format!(
        "{INPUTS}void main() {{ point(gl_VertexIndex + 16 * gl_InstanceIndex, by_vertex + by_instance); }}"
    );
    let sums = Sums::points(&vertex).run(&gpu, |c| {
        c.bind_vertices(0, by_vertex);
        c.bind_vertices(1, by_instance);
        unsafe { c.device.cmd_draw(c.raw, 6, 4, 0, 0) };
    });
    for (vertex, instance) in (0..24).map(|n| (n % 6, n / 6)) {
        let sum = sums[vertex + 16 * instance];
        let (ones, tens) = (sum % 10.0, (sum / 10.0).floor());
        assert!(
            if vertex < 3 { ones == vertex as f32 + 1.0 } else { ones <= 3.0 },
            "{vertex}: {sum}"
        );
        assert!(
            if instance < 2 { tens == instance as f32 + 1.0 } else { tens <= 2.0 },
            "{instance}: {sum}"
        );
    }
}

#[test]
fn indirect_draws_take_each_record() {
    let gpu = Gpu::embla();
    let records = gpu.indirect_buffer(&[[2_u32, 1, 0, 0, 99], [0, 1, 5, 0, 99], [1, 2, 7, 1, 99]]);
    let sums = Sums::points("void main() { point(gl_VertexIndex, 1.0 + gl_InstanceIndex); }")
        .run(&gpu, |c| unsafe { c.device.cmd_draw_indirect(c.raw, records.raw, 0, 3, 20) });
    assert_eq!(sums[..9], [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 5.0, 0.0]);
}

#[test]
fn a_pass_has_more_jobs_than_a_chain_can_number() {
    let sums =
        Sums::points("void main() { point(gl_VertexIndex, 1.0); }").run(&Gpu::embla(), |c| {
            (0..256 * 130).for_each(|n| unsafe { c.device.cmd_draw(c.raw, 1, 1, n, 0) });
        });
    assert_eq!(sums, [130.0; 256]);
}

#[test]
fn long_draws_keep_every_primitive_and_its_winding() {
    const VERTICES: u32 = 1_200_002;
    // Nearly all triangles have no area. The rest cover the first pixel.
    let strip = "void main() {
        int n = gl_VertexIndex % 1001;
        vec2 corner = n == 500 ? vec2(-0.7, -1.0) : n == 501 ? vec2(-1.0, -0.7) : vec2(-1.0);
        gl_Position = vec4(corner, 0.0, 1.0);
        amount = 1.0;
    }";
    let gpu = Gpu::embla();
    for topology in [Topology::TRIANGLE_STRIP, Topology::TRIANGLE_FAN] {
        let sums = Sums { topology, ..Sums::points(strip) }.run(&gpu, |c| c.draw(VERTICES));
        // Those two corners make one triangle with a fan's hub. In a strip they make two, which
        // face opposite ways.
        assert_eq!(
            sums[0],
            (VERTICES / 1001 + u32::from(VERTICES % 1001 > 502)) as f32,
            "{topology:?}"
        );
    }
}

/// Reference renderers snap to the grid that the device reports, so it must be the real one.
#[test]
fn vertices_snap_to_the_reported_grid() {
    let gpu = Gpu::embla();
    let limits = unsafe { gpu.instance.get_physical_device_properties(gpu.physical) }.limits;
    let step = 0.5_f32.powi(limits.sub_pixel_precision_bits as i32);
    // The triangle's left edge lies just right of the first pixel's centre, or snaps onto it.
    for (steps, covered) in [(0.4, 1.0), (0.6, 0.0)] {
        let vertex = format!(
            "void main() {{
                vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 8.0;
                gl_Position = vec4((corner + vec2(0.5 + {}, 0.0)) / 8.0 - 1.0, 0.0, 1.0);
                amount = 1.0;
            }}",
            steps * step
        );
        let sums = Sums { topology: Topology::TRIANGLE_LIST, ..Sums::points(&vertex) };
        assert_eq!(sums.run(&gpu, |c| c.draw(3))[0], covered, "{steps} of a step");
    }
}
