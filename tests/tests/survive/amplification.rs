//! The geometry shader that makes the most of each primitive.

use embla_tests::Resource::Storage;
use embla_tests::{GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::{alone_with, gpu, kernel, sized};

/// Each of `count` points becomes 8,192 vertices in strips, whose last triangles each add one to a
/// sum. Gives that.
fn amplify(count: u32) -> u32 {
    let geometry = "#version 450
        layout(points, invocations = 32) in;
        layout(triangle_strip, max_vertices = 256) out;
        void main() {
            for (int nth = 0; nth < 256; nth++) {
                gl_Position = vec4(nth == 254 ? 3.0 : -1.0, nth == 255 ? 3.0 : -1.0, 0.0, 1.0);
                EmitVertex();
            }
        }";
    let fragment = "#version 450
        layout(binding = 0) buffer Sum { uint sum; };
        void main() { atomicAdd(sum, 1u); }";
    let sources =
        [("vert", "#version 450\nvoid main() {}"), ("geom", geometry), ("frag", fragment)];
    let (gpu, [vertex, geometry, fragment]) =
        (gpu(), sources.map(|(stage, it)| shader::glsl(stage, it)));
    let (target, sum) =
        (ImageDesc::target(vk::Format::R8_UNORM, 1, 1), gpu.storage_buffer(&[0_u32]));
    let pass = gpu.pass(&[(&gpu.image(target), Load::Keep)]);
    let between = &[(vk::ShaderStageFlags::GEOMETRY, &geometry[..])];
    let mut desc = GraphicsDesc { between, ..GraphicsDesc::new(&vertex, &fragment) };
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[Storage(sum)]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            commands.draw(count);
        });
    });
    sum.read()[0]
}

/// At the lowest clock that the driver expects, the draw takes longer than any chain may.
#[test]
fn the_greatest_amplification_keeps_the_device() {
    alone_with(&[("EMBLA_SIM_MHZ", "50")], || {
        let count = sized(120, 1000);
        assert_eq!(amplify(count), 32 * count);
    });
}

/// Its vertices and indices would fill the GPU's addresses.
#[test]
fn the_greatest_amplification_takes_bounded_memory() {
    alone_with(&[("EMBLA_DEBUG", "noexec")], || {
        amplify(20_000);
        // The tiler's two heaps are only addresses.
        let peak = (kernel::peak_bytes() >> 20) - 2 * 128;
        eprintln!("GPU memory peaked at {peak} MiB");
        // Two batches are in flight and two open, of 32 MiB each.
        assert!(peak < 160);
    });
}
