//! Compute programs.

use std::sync::Arc;

use embla_compiler::abi::{self, ComputeKey, SubgroupSize, Workgroup};
use embla_compiler::{Source, compile_compute, ir};
use embla_hw::desc::Descriptor as _;

use super::{
    Lookup, MachineCode, OwnedSource, ShaderSource, Stage, application_options, internal_options,
};
use crate::pipe::pool::Block;
use crate::pipe::{Device, Result, SetLayout};

pub struct ComputeDesc<'a> {
    pub sets: &'a [Arc<SetLayout>],
    pub shader: ShaderSource<'a>,
    pub subgroup_size: SubgroupSize,
}

pub struct ComputeProgram {
    pub(in crate::pipe) stage: Stage,
    /// The renderer state.
    pub(in crate::pipe) state: Block,
    pub(in crate::pipe) workgroup: Workgroup,
}

impl ComputeProgram {
    pub fn new(device: &Arc<Device>, desc: &ComputeDesc, lookup: &mut Lookup) -> Result<Arc<Self>> {
        let (source, options) =
            (OwnedSource::new(desc.shader), application_options(device, desc.sets));
        let key = ComputeKey { subgroup_size: desc.subgroup_size, ..ComputeKey::default() };
        let compile = || compile_compute(source.borrow(), &options, &key);
        let compiled = lookup.or_compile(&(&source, &options, key), compile)?;
        Self::from_compiled(device, desc.sets, &compiled)
    }

    /// For code that the caller compiled for this device's GPU.
    pub fn from_compiled(
        device: &Device,
        sets: &[Arc<SetLayout>],
        compiled: &abi::ComputeProgram,
    ) -> Result<Arc<Self>> {
        let stage = Stage::new(device, sets, &compiled.program, &[])?;
        let state = device.data.upload(&stage.state.pack())?;
        Ok(Arc::new(Self { stage, state, workgroup: compiled.workgroup }))
    }

    pub fn code(&self) -> &MachineCode {
        &self.stage.code
    }

    pub fn subgroup_size(&self) -> u32 {
        self.workgroup.subgroup_size.get()
    }

    /// One of the driver's own, which use no descriptors.
    pub(crate) fn internal(device: &Device, shader: &ir::Shader) -> Result<Arc<Self>> {
        let options = internal_options(device);
        let compiled = compile_compute(Source::Ir(shader), &options, &ComputeKey::default())?;
        Self::from_compiled(device, &[], &compiled)
    }
}
