//! Compute programs.

use std::sync::Arc;

use embla_compiler::abi::{self, ComputeKey, SubgroupSize, Workgroup};
use embla_compiler::compile_translated_compute;
use embla_hw::desc::Descriptor as _;

use super::cache::Lookup;
use super::code::MachineCode;
use super::library::Library;
use super::module::{Role, ShaderSource};
use super::options::application_options;
use super::save::save;
use super::stage::Stage;
use crate::error::Result;
use crate::resource::{Block, Device, Pools, SetLayout};

pub struct ComputeDesc<'a> {
    pub sets: &'a [Arc<SetLayout>],
    pub shader: ShaderSource<'a>,
    pub subgroup_size: SubgroupSize,
}

pub struct ComputeProgram {
    pub(crate) stage: Stage,
    /// The renderer state.
    pub(crate) state: Block,
    pub(crate) workgroup: Workgroup,
}

impl ComputeProgram {
    pub fn new(library: &Library, desc: &ComputeDesc, lookup: &mut Lookup) -> Result<Arc<Self>> {
        let options = application_options(library.device(), desc.sets);
        let shader = library.shader(desc.shader, Role::compute(desc.subgroup_size));
        let key = ComputeKey { subgroup_size: desc.subgroup_size, ..ComputeKey::default() };
        let compile =
            || Ok(compile_translated_compute(&*shader.translated(&options)?, &options, &key)?);
        let compiled = lookup.or_compile(&(shader.digest, &options, key), compile)?;
        save([(&*shader, &compiled.program.code)].into_iter(), &options, &key, 0);
        Self::from_compiled(library.device(), desc.sets, &compiled)
    }

    /// For code that the caller compiled for this device's GPU.
    pub fn from_compiled(
        device: &Device,
        sets: &[Arc<SetLayout>],
        compiled: &abi::ComputeProgram,
    ) -> Result<Arc<Self>> {
        Self::upload(&device.pools, sets, compiled)
    }

    pub(crate) fn upload(
        pools: &Pools,
        sets: &[Arc<SetLayout>],
        compiled: &abi::ComputeProgram,
    ) -> Result<Arc<Self>> {
        let stage = Stage::new(pools, sets, &compiled.program, &[])?;
        let state = pools.data.upload(&stage.state.pack())?;
        Ok(Arc::new(Self { stage, state, workgroup: compiled.workgroup }))
    }

    pub(crate) fn code(&self) -> &MachineCode {
        &self.stage.code
    }

    pub(crate) fn subgroup_size(&self) -> u32 {
        self.workgroup.subgroup_size.get()
    }
}
