//! Shaders of one statement, in a dispatch or on points.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use embla_tests::{Commands, Gpu, GraphicsDesc, ImageDesc, Load, Resource, shader, vk};

/// The statements of a compute shader, or else of shaders that draw points on one pixel.
#[derive(Default)]
pub(super) struct Work {
    pub declarations: String,
    pub compute: Option<String>,
    /// May read the input `fetched`, and write `passed` for the fragment shader.
    pub vertex: String,
    pub fragment: String,
}

/// Binds a pipeline for `work`, in a pass of its own if it draws, and calls `start`.
pub(super) fn launch(
    gpu: &Gpu,
    c: &Commands,
    work: &Work,
    resources: &[Resource],
    start: impl FnOnce(),
) {
    let bindings = gpu.bindings(resources);
    let compile = |stage, interface: &str, body: &str| {
        static MODULES: LazyLock<Mutex<HashMap<String, Vec<u32>>>> = LazyLock::new(Mutex::default);
        // A stage that names no resource gets none, and so is one module for all cases.
        let names_any = body.contains("number") || body.contains("report");
        let declarations = if names_any { &work.declarations } else { "" };
        let source = format!("#version 450\n{declarations}{interface} void main() {{ {body}; }}");
        let mut modules = MODULES.lock().unwrap();
        modules.entry(source).or_insert_with_key(|source| shader::glsl(stage, source)).clone()
    };
    if let Some(body) = &work.compute {
        c.bind(&gpu.compute_pipeline(&compile("comp", "", body), bindings));
        return start();
    }
    let fetches = usize::from(work.vertex.contains("fetched"));
    let input = "layout(location = 0) in uint fetched;".repeat(fetches);
    let vertex = compile(
        "vert",
        &format!("{input} layout(location = 0) out uint passed;"),
        &format!(
            "gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1.0; passed = 0u; {}",
            work.vertex
        ),
    );
    let fragment = compile("frag", "layout(location = 0) flat in uint passed;", &work.fragment);
    let attribute = [vk::VertexInputAttributeDescription::default().format(vk::Format::R32_UINT)];
    let buffer = [vk::VertexInputBindingDescription::default().stride(4)];
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    (desc.vertex_buffers, desc.attributes) = (&buffer[..fetches], &attribute[..fetches]);
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    let target = gpu.image(ImageDesc::target(vk::Format::D16_UNORM, 1, 1));
    let pass = gpu.pass(&[(&target, Load::DepthStencil(1.0, 0))]);
    c.render(&pass, || {
        c.bind(&gpu.graphics_pipeline(&pass, bindings, desc));
        start();
    });
}
