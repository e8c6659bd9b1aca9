//! How a pipeline reads a [`Vertex`].

use embla_tests::vk;

use crate::frames::{ATTRIBUTES, Vertex};

pub(super) fn buffers() -> [vk::VertexInputBindingDescription; 1] {
    [vk::VertexInputBindingDescription::default().stride(size_of::<Vertex>() as u32)]
}

pub(super) fn attributes() -> [vk::VertexInputAttributeDescription; 3] {
    [0, 1, 2].map(|location| {
        let (floats, offset) = ATTRIBUTES[location as usize];
        let format =
            if floats == 2 { vk::Format::R32G32_SFLOAT } else { vk::Format::R32G32B32_SFLOAT };
        vk::VertexInputAttributeDescription { location, binding: 0, format, offset }
    })
}
