//! What a shader asks of each slot.

use std::collections::BTreeMap;

use embla_compiler::abi::{
    Attribute, Program, SamplerSlot, SystemValue, UniformBuffer, UniformSource,
};

use super::slot::Slot;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Uses {
    pub(super) buffer: bool,
    pub(super) texture: bool,
    pub(super) storage_image: bool,
    pub(super) sampler: bool,
}

pub(super) fn of(program: &Program) -> BTreeMap<Slot, Uses> {
    let mut all = BTreeMap::<Slot, Uses>::new();
    let mut note = |descriptor, mark: fn(&mut Uses)| {
        mark(all.entry(Slot::Descriptor(descriptor)).or_default())
    };
    let resources = &program.resources;
    for buffer in &resources.uniform_buffers {
        if let UniformBuffer::Descriptor(descriptor) = *buffer {
            note(descriptor, |uses| uses.buffer = true);
        }
    }
    for &descriptor in &resources.textures {
        note(descriptor, |uses| uses.texture = true);
    }
    for sampler in &resources.samplers {
        if let SamplerSlot::Descriptor(descriptor) = *sampler {
            note(descriptor, |uses| uses.sampler = true);
        }
    }
    for attribute in &resources.attributes {
        if let Attribute::Image(descriptor) = *attribute {
            note(descriptor, |uses| uses.storage_image = true);
        }
    }
    let uniforms = &program.uniforms;
    for source in uniforms.ranges.iter().map(|range| &range.source).chain(&uniforms.preamble.inputs)
    {
        let UniformSource::System(value) = *source else { continue };
        match value {
            SystemValue::Buffer(buffer) | SystemValue::LastElement { buffer, .. } => {
                note(buffer, |uses| uses.buffer = true)
            }
            SystemValue::TextureSize(descriptor) => note(descriptor, |uses| uses.texture = true),
            SystemValue::ImageSize(descriptor) => {
                note(descriptor, |uses| uses.storage_image = true)
            }
            _ => {}
        }
    }
    all
}
