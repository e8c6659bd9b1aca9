//! Compiled shaders with the state around them, packed once.

mod blend;
mod cache;
mod code;
mod compute;
mod fixed;
mod graphics;
mod linked;
mod stage;

use std::sync::Arc;

pub use cache::{Lookup, ShaderCache};
pub use code::MachineCode;
pub use compute::{ComputeDesc, ComputeProgram};
use embla_compiler::abi::{BindingSize, Descriptor, Options, Ycbcr};
use embla_compiler::{Source, SpecConstant};
pub use fixed::{ColorTarget, GraphicsState, Multisample, VertexAttribute};
pub use graphics::{GraphicsDesc, GraphicsProgram};
pub(super) use graphics::{Shaded, Variant};
pub(super) use linked::{Linked, VaryingBuffers};
pub(super) use stage::{Input, Stage, Uniform};

use super::{Device, SetLayout};

#[derive(Clone, Copy)]
pub struct ShaderSource<'a> {
    pub spirv: &'a [u32],
    pub entry: &'a str,
    /// Constant ids with their values, zero-extended.
    pub specialization: &'a [(u32, u64)],
}

/// A shader that outlives the module it came from.
#[derive(Hash)]
struct OwnedSource {
    spirv: Vec<u32>,
    entry: String,
    specialization: Vec<SpecConstant>,
}

impl OwnedSource {
    fn new(source: ShaderSource) -> Self {
        let constants = source.specialization.iter().map(|&(id, bits)| SpecConstant { id, bits });
        Self {
            spirv: source.spirv.to_vec(),
            entry: source.entry.to_owned(),
            specialization: constants.collect(),
        }
    }

    fn borrow(&self) -> Source<'_> {
        Source::Spirv {
            words: &self.spirv,
            entry: &self.entry,
            specialization: &self.specialization,
        }
    }
}

/// For the driver's own shaders, which stay in bounds by themselves.
fn internal_options(device: &Device) -> Options {
    device.gpu().compiler_options(device.options.debug)
}

fn application_options(device: &Device, sets: &[Arc<SetLayout>]) -> Options {
    let binding_sizes = (0..).zip(sets).flat_map(|(set, layout)| {
        let size = move |desc: &super::BindingDesc| BindingSize {
            set,
            binding: desc.binding,
            count: desc.count,
        };
        layout.bindings().iter().map(size)
    });
    Options {
        robust_buffers: device.options.robust_buffer_access,
        robust_images: device.options.robust_image_access,
        anisotropy: device.options.sampler_anisotropy,
        binding_sizes: binding_sizes.collect(),
        ycbcr_samplers: ycbcr_samplers(sets),
        ..internal_options(device)
    }
}

fn ycbcr_samplers(sets: &[Arc<SetLayout>]) -> Vec<(Descriptor, Ycbcr)> {
    let mut found = Vec::new();
    for (set, layout) in (0..).zip(sets) {
        for desc in layout.bindings() {
            found.extend((0..).zip(&desc.immutable_samplers).filter_map(|(element, sampler)| {
                Some((Descriptor { set, binding: desc.binding, element }, sampler.ycbcr?))
            }));
        }
    }
    found
}
