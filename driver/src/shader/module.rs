//! SPIR-V modules, and the shaders in them.

use std::sync::{Arc, Mutex, OnceLock};

use embla_compiler::abi::{Options, SubgroupSize};
use embla_compiler::{Source, SpecConstant, Translated, ir};

use super::cache::Digest;
use crate::error::Result;
use crate::lock;

/// SPIR-V, unread until a pipeline gives its entry point and constants.
#[derive(Clone)]
pub struct ShaderModule {
    words: Arc<Vec<u32>>,
    digest: OnceLock<Digest>,
}

impl ShaderModule {
    pub fn new(words: Vec<u32>) -> Self {
        Self { words: Arc::new(words), digest: OnceLock::new() }
    }
}

#[derive(Clone, Copy)]
pub struct ShaderSource<'a> {
    pub module: &'a ShaderModule,
    pub entry: &'a str,
    /// Constant ids with their values, zero-extended.
    pub specialization: &'a [(u32, u64)],
}

/// What a translation depends on beside the source and the device.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Role {
    pub(super) stage: ir::Stage,
    pub(super) subgroup_size: SubgroupSize,
}

impl Role {
    pub(crate) fn graphics(stage: ir::Stage) -> Self {
        Self { stage, subgroup_size: SubgroupSize::default() }
    }

    pub(crate) fn compute(subgroup_size: SubgroupSize) -> Self {
        Self { stage: ir::Stage::Compute, subgroup_size }
    }
}

impl ShaderSource<'_> {
    pub(super) fn digest(self, role: Role) -> Digest {
        let module = self.module.digest.get_or_init(|| Digest::of(&self.module.words));
        Digest::of(&(module, self.entry, self.specialization, role))
    }
}

/// An entry point with its constants. It outlives its module, and is translated at most once for
/// all the pipelines and variants that use it: never, if caches have them all.
pub(crate) struct Shader {
    pub(super) digest: Digest,
    pub(super) role: Role,
    pub(super) words: Arc<Vec<u32>>,
    pub(super) entry: String,
    pub(super) specialization: Vec<SpecConstant>,
    /// Without robust buffer access, and with it.
    translated: [Mutex<Option<Arc<Translated>>>; 2],
}

impl Shader {
    pub(crate) fn new(source: ShaderSource, role: Role, digest: Digest) -> Self {
        let constants = source.specialization.iter().map(|&(id, bits)| SpecConstant { id, bits });
        Self {
            digest,
            role,
            words: Arc::clone(&source.module.words),
            entry: source.entry.to_owned(),
            specialization: constants.collect(),
            translated: Default::default(),
        }
    }

    /// A copy that does not keep this one's translations alive.
    pub(super) fn untranslated(&self) -> Self {
        let (words, entry) = (Arc::clone(&self.words), self.entry.clone());
        let specialization = self.specialization.clone();
        Self { words, entry, specialization, translated: Default::default(), ..*self }
    }

    pub(super) fn translated(&self, options: &Options) -> Result<Arc<Translated>> {
        let mut translated = lock(&self.translated[usize::from(options.robust_buffers)]);
        if let Some(translated) = &*translated {
            return Ok(Arc::clone(translated));
        }
        let Self { words, entry, specialization, .. } = self;
        let source = Source::Spirv { words, entry, specialization };
        let new = Translated::new(source, self.role.stage, self.role.subgroup_size, options)?;
        Ok(Arc::clone(translated.insert(Arc::new(new))))
    }
}
