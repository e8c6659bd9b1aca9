//! Compute programs.

use std::sync::{Arc, OnceLock, Weak};

use embla_compiler::abi::{self, ComputeKey, SubgroupSize, Workgroup};
use embla_compiler::compile_translated_compute;
use embla_hw::desc::Descriptor as _;

use super::cache::{Lookup, ShaderCache};
use super::code::MachineCode;
use super::library::Library;
use super::module::{Role, Shader, ShaderSource};
use super::options::{application_options, with_robustness};
use super::save::save;
use super::stage::Stage;
use crate::error::Result;
use crate::resource::{Block, Device, Pools, Robustness, SetLayout};

pub struct ComputeDesc<'a> {
    pub sets: &'a [Arc<SetLayout>],
    pub shader: ShaderSource<'a>,
    pub subgroup_size: SubgroupSize,
    pub robustness: Robustness,
}

pub struct ComputeProgram {
    pub(crate) stage: Stage,
    /// The renderer state.
    pub(crate) state: Block,
    pub(crate) workgroup: Workgroup,
    /// Absent unless it came from SPIR-V.
    sources: Option<Box<Sources>>,
}

/// What it takes to compile a program again, for a dispatch with null descriptors.
struct Sources {
    shader: Shader,
    sets: Vec<Arc<SetLayout>>,
    robustness: Robustness,
    cache: Weak<ShaderCache>,
    checked: OnceLock<ComputeProgram>,
}

impl ComputeProgram {
    pub fn new(library: &Library, desc: &ComputeDesc, lookup: &mut Lookup) -> Result<Arc<Self>> {
        let &ComputeDesc { sets, robustness, .. } = desc;
        let shader = library.shader(desc.shader, Role::compute(desc.subgroup_size));
        let program = Self::compile(library.device(), &shader, (sets, robustness), lookup)?;
        let (shader, sets, cache) = (shader.untranslated(), sets.to_vec(), lookup.cache());
        let sources = Sources { shader, sets, robustness, cache, checked: OnceLock::new() };
        Ok(Arc::new(Self { sources: Some(Box::new(sources)), ..program }))
    }

    fn compile(
        device: &Device,
        shader: &Shader,
        (sets, robustness): (&[Arc<SetLayout>], Robustness),
        lookup: &mut Lookup,
    ) -> Result<Self> {
        let options = with_robustness(application_options(device, sets), robustness);
        let key = ComputeKey { subgroup_size: shader.role.subgroup_size, ..ComputeKey::default() };
        let compile =
            || Ok(compile_translated_compute(&*shader.translated(&options)?, &options, &key)?);
        let compiled = lookup.or_compile(&(shader.digest, &options, key), compile)?;
        save([(shader, &compiled.program.code)].into_iter(), &options, &key, 0);
        Self::upload(&device.pools, sets, &compiled)
    }

    /// This program, or one that checks its accesses if `needs_checks` of this one says so.
    pub(crate) fn for_nulls(
        &self,
        device: &Device,
        needs_checks: impl FnOnce(&Stage, Robustness) -> bool,
    ) -> Result<&Self> {
        let sources = self.sources.as_ref().filter(|it| needs_checks(&self.stage, it.robustness));
        let Some(Sources { shader, sets, robustness, cache, checked }) = sources.map(Box::as_ref)
        else {
            return Ok(self);
        };
        if let Some(program) = checked.get() {
            return Ok(program);
        }
        let (cache, layout) =
            (cache.upgrade(), (&sets[..], robustness.with(Robustness::FOR_NULLS)));
        let lookup = || Lookup::new(cache.as_ref(), false);
        let program = device.persist(|| Self::compile(device, shader, layout, &mut lookup()))?;
        Ok(checked.get_or_init(|| program))
    }

    /// For code that the caller compiled for this device's GPU.
    pub fn from_compiled(
        device: &Device,
        sets: &[Arc<SetLayout>],
        compiled: &abi::ComputeProgram,
    ) -> Result<Arc<Self>> {
        Self::upload(&device.pools, sets, compiled).map(Arc::new)
    }

    pub(crate) fn upload(
        pools: &Pools,
        sets: &[Arc<SetLayout>],
        compiled: &abi::ComputeProgram,
    ) -> Result<Self> {
        let stage = Stage::new(pools, sets, &compiled.program, &[])?;
        let state = pools.data.upload(&stage.state.pack())?;
        Ok(Self { stage, state, workgroup: compiled.workgroup, sources: None })
    }

    pub(crate) fn code(&self) -> &MachineCode {
        &self.stage.code
    }

    pub(crate) fn subgroup_size(&self) -> u32 {
        self.workgroup.subgroup_size.get()
    }
}
