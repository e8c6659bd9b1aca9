//! The stages that run as compute jobs in front of a draw. See the compiler's [`abi::Front`].

use std::sync::Arc;

use embla_compiler::abi::{self, FeedbackBuffers, FrontOutput, Geometry, Options, Tessellation};

use super::builtin::compile_kernel;
use super::builtin::feedback::capture;
use super::compute::ComputeProgram;
use crate::error::Result;
use crate::resource::{Pools, SetLayout};

pub(crate) struct Front {
    pub(crate) vertex: FrontStage,
    /// The stages are control and evaluation.
    pub(crate) tessellation: Option<(Tessellation, [FrontStage; 2])>,
    pub(crate) geometry: Option<(Geometry, FrontStage)>,
    pub(crate) output: FrontOutput,
    /// What copies records to the buffers of transform feedback, if any are declared.
    pub(crate) capture: Option<ComputeProgram>,
}

pub(crate) struct FrontStage {
    pub(crate) program: ComputeProgram,
    /// The bytes of each record that it writes.
    pub(crate) stride: u32,
}

impl Front {
    pub(super) fn new(
        pools: &Pools,
        options: &Options,
        sets: &[Arc<SetLayout>],
        (compiled, feedback): (&abi::Front, &FeedbackBuffers),
    ) -> Result<Self> {
        let stage = |it: &abi::FrontStage| -> Result<_> {
            let mut program = ComputeProgram::upload(pools, sets, &it.program)?;
            // Its records are no concern of the application's barriers.
            let stage = &mut program.stage;
            stage.writes_memory =
                stage.writes_pointers || stage.accesses.iter().any(|it| it.writes);
            Ok(FrontStage { program, stride: it.stride })
        };
        let tessellation = compiled.tessellation.as_ref();
        let tessellation = tessellation.map(|(it, [control, evaluation])| -> Result<_> {
            Ok((*it, [stage(control)?, stage(evaluation)?]))
        });
        let geometry =
            compiled.geometry.as_ref().map(|(it, shader)| stage(shader).map(|stage| (*it, stage)));
        let captures = feedback.iter().any(Option::is_some);
        Ok(Self {
            vertex: stage(&compiled.vertex)?,
            tessellation: tessellation.transpose()?,
            geometry: geometry.transpose()?,
            output: compiled.output.clone(),
            capture: captures
                .then(|| compile_kernel(pools, options, &capture(compiled, feedback)))
                .transpose()?,
        })
    }

    pub(crate) fn stages(&self) -> impl Iterator<Item = &FrontStage> {
        let tessellation = self.tessellation.iter().flat_map(|(_, stages)| stages);
        [&self.vertex].into_iter().chain(tessellation).chain(self.geometry.iter().map(|it| &it.1))
    }
}
