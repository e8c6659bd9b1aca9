//! Geometry, tessellation, capture and layers, where they meet the queue's batches and waits.
//!
//! Every draw here makes points, each of which writes a number to one pixel.

use ash::ext::transform_feedback;
use embla_tests::{
    Access, Buffer, BufferUsage, Commands, Config, Gpu, GraphicsDesc, Image, ImageDesc, Load, Pass,
    Pipeline, chains, shader, vk,
};
use vk::{AccessFlags as Mask, PipelineStageFlags as Stage, ShaderStageFlags as Shader};

const PIXELS: u32 = 256;
const CLEAR: u32 = 0xc1ea;

const PLOT: &str = "
    layout(location = 0 CAPTURED) flat out uint number;
    void plot(uint pixel, uint value) {
        gl_Position = vec4((vec2(pixel % 16, pixel / 16) + 0.5) / 8.0 - 1.0, 0.0, 1.0);
        gl_PointSize = 1.0;
        number = value;
    }";

/// A shader that can call `plot`. With `captures`, its number goes to transform feedback.
fn plotting(stage: &str, captures: bool, source: &str) -> Vec<u32> {
    let plot = PLOT.replace("CAPTURED", if captures { ", xfb_offset = 0" } else { "" });
    let header = "#version 450\n#extension GL_EXT_buffer_reference : enable";
    shader::glsl(stage, &format!("{header}{plot}{source}"))
}

fn gpu() -> Gpu {
    let config = Config {
        api_version: vk::API_VERSION_1_2,
        device_extensions: &[transform_feedback::NAME],
        ..Config::default()
    };
    let mut feedback =
        vk::PhysicalDeviceTransformFeedbackFeaturesEXT::default().transform_feedback(true);
    let mut pointers = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
    Gpu::with_features(config, |info| info.push_next(&mut feedback).push_next(&mut pointers))
}

fn target(gpu: &Gpu, layers: u32) -> (Image, Pass) {
    let view_type = vk::ImageViewType::TYPE_2D_ARRAY;
    let image = gpu.image(ImageDesc {
        layers,
        view_type,
        ..ImageDesc::target(vk::Format::R32_UINT, 16, 16)
    });
    (image, gpu.pass(&[(&image, Load::Bits([CLEAR; 4]))]))
}

/// A `vertex` shader may read one number. Without one, the first stage `between` makes up all.
fn pipeline(
    gpu: &Gpu,
    pass: &Pass,
    vertex: Option<&[u32]>,
    between: &[(Shader, &[u32])],
) -> Pipeline {
    let fragment = "#version 450
        layout(location = 0) flat in uint number;
        layout(location = 0) out uint result;
        void main() { result = number; }";
    let (empty, fragment) =
        (shader::glsl("vert", "#version 450\nvoid main() {}"), shader::glsl("frag", fragment));
    let mut desc = GraphicsDesc {
        between,
        patch_size: 1,
        ..GraphicsDesc::new(vertex.unwrap_or(&empty), &fragment)
    };
    let buffers = [vk::VertexInputBindingDescription::default().stride(4)];
    let attributes = [vk::VertexInputAttributeDescription::default().format(vk::Format::R32_UINT)];
    if vertex.is_some() {
        (desc.vertex_buffers, desc.attributes) = (&buffers, &attributes);
    }
    desc.assembly.topology = match between {
        [(Shader::TESSELLATION_CONTROL, _), ..] => vk::PrimitiveTopology::PATCH_LIST,
        _ => vk::PrimitiveTopology::POINT_LIST,
    };
    gpu.graphics_pipeline(pass, gpu.bindings(&[]), desc)
}

/// `count` points go through all layers twice, from a geometry shader with `room` for vertices.
fn assert_layers(layers: u32, count: u32, room: u32) {
    let source = format!(
        "layout(points) in;
        layout(points, max_vertices = {room}) out;
        void main() {{
            uint id = gl_PrimitiveIDIn;
            for (uint nth = 0; nth < id % 3; nth++) {{
                plot((id * {PIXELS} / {count} + nth) % {PIXELS}, id);
                gl_Layer = int(id * 2 * {layers} / {count} % {layers});
                EmitVertex();
            }}
        }}"
    );
    let gpu = gpu();
    let (image, pass) = target(&gpu, layers);
    let pipeline =
        pipeline(&gpu, &pass, None, &[(Shader::GEOMETRY, &plotting("geom", false, &source))]);
    gpu.run(|c| {
        c.render(&pass, || {
            c.bind(&pipeline);
            c.draw(count);
        });
    });
    let mut expected = vec![CLEAR; (layers * PIXELS) as usize];
    for (id, nth) in (0..count).flat_map(|id| (0..id % 3).map(move |nth| (id, nth))) {
        let (layer, pixel) =
            (id * 2 * layers / count % layers, (id * PIXELS / count + nth) % PIXELS);
        expected[(layer * PIXELS + pixel) as usize] = id;
    }
    assert!(gpu.download::<u32>(&image, 0) == expected);
}

#[test]
fn each_of_many_layers_gets_its_primitives_or_only_its_clear() {
    assert_layers(256, 300, 2);
}

/// The records take over 40 MB, so the other layers are drawn before the pass has ended.
#[test]
fn layers_keep_their_contents_when_their_draws_outgrow_a_batch() {
    assert_layers(2, 6000, 112);
    assert_layers(12, 6000, 112);
}

struct Feedback<'a> {
    functions: transform_feedback::Device,
    buffer: Buffer<'a>,
    counter: Buffer<'a>,
}

impl<'a> Feedback<'a> {
    fn new(gpu: &'a Gpu, contents: &[u32]) -> Self {
        let read = BufferUsage::VERTEX_BUFFER | BufferUsage::SHADER_DEVICE_ADDRESS;
        let counting =
            BufferUsage::TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT | BufferUsage::INDIRECT_BUFFER;
        Self {
            functions: transform_feedback::Device::new(&gpu.instance, &gpu.device),
            buffer: gpu.buffer(BufferUsage::TRANSFORM_FEEDBACK_BUFFER_EXT | read, contents),
            counter: gpu.buffer(counting, &[0_u32]),
        }
    }

    fn capture(&self, c: &Commands, draw: impl FnOnce()) {
        let (fp, size) = (self.functions.fp(), vk::WHOLE_SIZE);
        unsafe {
            (fp.cmd_bind_transform_feedback_buffers_ext)(c.raw, 0, 1, &self.buffer.raw, &0, &size);
            (fp.cmd_begin_transform_feedback_ext)(c.raw, 0, 0, std::ptr::null(), std::ptr::null());
            draw();
            (fp.cmd_end_transform_feedback_ext)(c.raw, 0, 1, &self.counter.raw, &0);
        }
    }

    fn draw_captured(&self, c: &Commands) {
        let draw = self.functions.fp().cmd_draw_indirect_byte_count_ext;
        unsafe { draw(c.raw, 1, 0, self.counter.raw, 0, 0, 4) };
    }
}

/// Three passes, which can be one batch, draw from a buffer, capture to it, and draw from it again.
fn assert_capture_keeps_its_place(declaration: &str, value: &str) {
    let gpu = gpu();
    let (image, first) = target(&gpu, 1);
    let (later, feedback) = (gpu.pass(&[(&image, Load::Keep)]), Feedback::new(&gpu, &[1, 2, 3, 4]));
    let reading = format!("{declaration} void main() {{ plot({value}, {value} + 100); }}");
    let reader = pipeline(&gpu, &first, Some(&plotting("vert", false, &reading)), &[]);
    let writing = plotting("vert", true, "void main() { plot(0, 10 + gl_VertexIndex); }");
    let writer = pipeline(&gpu, &first, Some(&writing), &[]);

    let reads = Access::ATTRIBUTE_READ | Access::VERTEX_READ | Access::COLOR_ATTACHMENT;
    let written = Mask::TRANSFORM_FEEDBACK_WRITE_EXT | Mask::TRANSFORM_FEEDBACK_COUNTER_WRITE_EXT;
    let writes = Access::new(Stage::TRANSFORM_FEEDBACK_EXT, written) | Access::COLOR_ATTACHMENT;
    let counts = Access::new(Stage::DRAW_INDIRECT, Mask::TRANSFORM_FEEDBACK_COUNTER_READ_EXT);
    gpu.run(|c| {
        c.push(&reader, &[gpu.address(feedback.buffer)]);
        c.render(&first, || {
            c.bind(&reader);
            c.bind_vertices(0, feedback.buffer);
            c.draw(4);
        });
        c.barrier(reads, writes);
        c.render(&later, || {
            c.bind(&writer);
            c.bind_vertices(0, gpu.vertex_buffer(&[0_u32; 3]));
            feedback.capture(c, || c.draw(3));
        });
        c.barrier(writes, reads | counts);
        c.render(&later, || {
            c.bind(&reader);
            c.bind_vertices(0, feedback.buffer);
            feedback.draw_captured(c);
        });
    });
    let expected = (0..PIXELS).map(|pixel| match pixel {
        0 => 12,
        1..=4 | 10..=12 => pixel + 100,
        _ => CLEAR,
    });
    assert_eq!(gpu.download::<u32>(&image, 0), Vec::from_iter(expected));
}

#[test]
fn a_capture_stays_between_the_draws_that_fetch_from_its_buffer() {
    assert_capture_keeps_its_place("layout(location = 0) in uint given;", "given");
}

#[test]
fn a_capture_stays_between_the_draws_that_point_into_its_buffer() {
    let declaration = "layout(buffer_reference) readonly buffer Numbers { uint all[]; };
        layout(push_constant) uniform Push { Numbers numbers; };";
    assert_capture_keeps_its_place(declaration, "numbers.all[gl_VertexIndex]");
}

/// Five draws of four primitives, with capture if `captures`, must make the queue wait so often.
/// Their shaders leave each draw's pixel with the last primitive's id.
fn assert_waits(waits: u64, captures: bool, shaders: impl FnOnce() -> Vec<(Shader, Vec<u32>)>) {
    chains::run(|| {
        let (gpu, shaders) = (gpu(), shaders());
        let ((image, pass), feedback) = (target(&gpu, 1), Feedback::new(&gpu, &[0; 64]));
        let between = Vec::from_iter(shaders.iter().map(|(stage, spirv)| (*stage, &spirv[..])));
        let pipeline = pipeline(&gpu, &pass, None, &between);
        let draws = |c: &Commands| {
            for pixel in 0..5_u32 {
                c.push(&pipeline, &[pixel]);
                c.draw(4);
            }
        };
        let chains = chains::during(|| {
            gpu.run(|c| {
                c.render(&pass, || {
                    c.bind(&pipeline);
                    if captures { feedback.capture(c, || draws(c)) } else { draws(c) }
                });
            });
        });
        assert_eq!(gpu.download::<u32>(&image, 0)[..6], [3, 3, 3, 3, 3, CLEAR]);
        // The first chain of a slot has nothing before it to wait for.
        let later = chains.iter().filter(|chain| chain["nth"] > 1);
        assert_eq!(chains::total(later, "waited"), waits);
    });
}

fn geometry(captures: bool) -> Vec<(Shader, Vec<u32>)> {
    let source = "layout(points) in;
        layout(points, max_vertices = 3) out;
        layout(push_constant) uniform Push { uint pixel; };
        void main() {
            for (int nth = 0; nth < 3; nth++) {
                plot(pixel, gl_PrimitiveIDIn);
                if (nth < gl_PrimitiveIDIn) EmitVertex();
            }
        }";
    vec![(Shader::GEOMETRY, plotting("geom", captures, source))]
}

fn tessellation(level: &str) -> Vec<(Shader, Vec<u32>)> {
    let control = format!(
        "#version 450
        layout(vertices = 1) out;
        void main() {{ gl_TessLevelOuter[0] = 1.0; gl_TessLevelOuter[1] = {level}; }}"
    );
    let evaluation = "layout(isolines, point_mode) in;
        layout(push_constant) uniform Push { uint pixel; };
        void main() { plot(pixel, gl_PrimitiveID); }";
    vec![
        (Shader::TESSELLATION_CONTROL, shader::glsl("tesc", &control)),
        (Shader::TESSELLATION_EVALUATION, plotting("tese", false, evaluation)),
    ]
}

#[test]
fn a_geometry_shader_needs_no_wait() {
    assert_waits(0, false, || geometry(false));
}

#[test]
fn capture_needs_no_wait() {
    assert_waits(0, true, || geometry(true));
}

#[test]
fn constant_levels_need_no_wait() {
    assert_waits(0, false, || tessellation("2.0"));
}

#[test]
fn a_run_of_tessellated_draws_waits_once() {
    assert_waits(1, false, || tessellation("float(gl_PrimitiveID)"));
}
