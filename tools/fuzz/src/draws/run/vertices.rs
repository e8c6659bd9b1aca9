//! A draw's vertices, instances and indices, in buffers.

use ash::vk::{self, Format};
use embla_tests::{Buffer, Commands, Gpu};

use crate::draws::case::{Draw, Vertex};
use crate::draws::shaders::{COLOR, DISTANCES, KEY, OVERRUN, POSITION, SHIFT};

type Record = [u32; 13];

const PER_VERTEX: u32 = 0;
pub(super) const PER_INSTANCE: u32 = 1;
const TOO_SHORT: u32 = 2;

pub(super) fn input(
    draw: &Draw,
) -> (Vec<vk::VertexInputBindingDescription>, Vec<vk::VertexInputAttributeDescription>) {
    use vk::VertexInputRate as Rate;
    const VEC4: Format = Format::R32G32B32A32_SFLOAT;
    let mut bindings = vec![(PER_VERTEX, size_of::<Record>() as u32, Rate::VERTEX)];
    let mut attributes = vec![
        (POSITION, PER_VERTEX, VEC4, 0),
        (COLOR, PER_VERTEX, VEC4, 16),
        (DISTANCES, PER_VERTEX, VEC4, 32),
        (KEY, PER_VERTEX, Format::R32_UINT, 48),
    ];
    if draw.shaders.divisor.is_some() {
        bindings.push((PER_INSTANCE, 16, Rate::INSTANCE));
        attributes.push((SHIFT, PER_INSTANCE, VEC4, 0));
    }
    if draw.shaders.overruns {
        bindings.push((TOO_SHORT, 2048, Rate::VERTEX));
        attributes.push((OVERRUN, TOO_SHORT, VEC4, 0));
    }
    let binding = |(binding, stride, input_rate)| vk::VertexInputBindingDescription {
        binding,
        stride,
        input_rate,
    };
    let attribute = |(location, binding, format, offset)| vk::VertexInputAttributeDescription {
        location,
        binding,
        format,
        offset,
    };
    (bindings.into_iter().map(binding).collect(), attributes.into_iter().map(attribute).collect())
}

/// Binds the buffers and draws.
pub(super) fn draw(gpu: &Gpu, commands: &Commands<'_>, draw: &Draw, viewport: &vk::Viewport) {
    let (device, raw, call) = (commands.device, commands.raw, &draw.call);
    let scale = [2.0 / viewport.width, 2.0 / viewport.height];
    let places: Vec<_> = (0..draw.count()).map(|nth| draw.place(nth)).collect();
    // Whatever no index names is a NaN.
    let records = call.first_vertex + places.iter().max().unwrap_or(&0) + 1;
    let mut records = vec![[!0; _]; records as usize];
    for (nth, place) in places.iter().enumerate() {
        if let Some(vertex) = &draw.vertex(nth) {
            records[(call.first_vertex + place) as usize] =
                record(vertex, [viewport.x, viewport.y], scale);
        }
    }
    commands.bind_vertices(PER_VERTEX, gpu.vertex_buffer(&records));
    if let Some(divisor) = draw.shaders.divisor {
        let elements = 0..call.first_instance + call.instances.div_ceil(divisor).max(1);
        let shifts = elements.map(Draw::shift).map(|[x, y]| [x * scale[0], y * scale[1], 0.0, 0.0]);
        let shifts: Vec<_> = shifts.collect();
        commands.bind_vertices(PER_INSTANCE, gpu.vertex_buffer(&shifts));
    }
    if draw.shaders.overruns {
        commands.bind_vertices(TOO_SHORT, gpu.vertex_buffer(&[0_u8; 4096]));
    }

    let (count, instances, instance) = (places.len() as u32, call.instances, call.first_instance);
    let indirect = |words: &[u32]| gpu.indirect_buffer(words).raw;
    let (first, offset) = (call.first_index, call.first_vertex.wrapping_sub(call.least_index));
    if call.index_bytes != 0 {
        let types = [vk::IndexType::UINT8_EXT, vk::IndexType::UINT16, vk::IndexType::UINT32];
        let (indices, ty) = (indices(gpu, draw, &places), types[call.index_bytes as usize / 2]);
        unsafe { device.cmd_bind_index_buffer(raw, indices.raw, 0, ty) };
    }
    unsafe {
        match (call.index_bytes, call.indirect) {
            (0, false) => device.cmd_draw(raw, count, instances, offset, instance),
            (0, true) => device.cmd_draw_indirect(
                raw,
                indirect(&[count, instances, offset, instance]),
                0,
                1,
                0,
            ),
            (_, false) => {
                device.cmd_draw_indexed(raw, count, instances, first, offset as i32, instance)
            }
            (_, true) => {
                let arguments = indirect(&[count, instances, first, offset, instance]);
                device.cmd_draw_indexed_indirect(raw, arguments, 0, 1, 0)
            }
        }
    }
}

fn record(vertex: &Vertex, origin: [f32; 2], scale: [f32; 2]) -> Record {
    let Vertex { at, z, w, color: [r, g, b, a], key, clip, cull, point_size } = *vertex;
    let [x, y] = [0, 1].map(|axis| (at[axis] - origin[axis]) * scale[axis] - 1.0);
    let floats = [x * w, y * w, z * w, w, r, g, b, a, clip[0], clip[1], cull, point_size];
    std::array::from_fn(|word| floats.get(word).map_or(key, |float| float.to_bits()))
}

fn indices<'gpu>(gpu: &'gpu Gpu, draw: &Draw, places: &[u32]) -> Buffer<'gpu> {
    let size = draw.call.index_bytes as usize;
    let mut bytes = vec![0x77; draw.call.first_index as usize * size];
    for (nth, place) in places.iter().enumerate() {
        let index = draw.vertex(nth).map_or(!0, |_| draw.call.least_index + place);
        bytes.extend(&index.to_le_bytes()[..size]);
    }
    gpu.index_buffer(&bytes)
}
