//! Working out a shader's bound from what is bound to it, and the clock from a shader of our own.

use embla_compiler::abi::{CostInput, SystemValue};
use smallvec::SmallVec;

use super::compute_batch::ComputeBatch;
use super::pace::{Clock, Estimate, Lesson, ThreadCost};
use super::schedule::Schedule;
use crate::encode::{Arguments, TableInputs};
use crate::error::Result;
use crate::list::{BindPoint, Bindings};
use crate::resource::{Allocator as _, GpuRange, PoolKind, Ticket};
use crate::shader::builtin::Kernel;
use crate::shader::builtin::calibration;
use crate::shader::{Stage, StageId};
use crate::submit::Retire;

/// A core holds four of the calibration's workgroups, which keep its pipes full.
const CALIBRATION_ROUNDS: u32 = 4;

type CostValues = SmallVec<[Option<u32>; 8]>;

/// The last cost that was worked out, and from what. Most new bindings leave the counts of loops as
/// they were.
#[derive(Default)]
pub(super) struct LastCost {
    stage: Option<StageId>,
    values: CostValues,
    cost: ThreadCost,
}

impl Schedule {
    pub(super) fn thread_cost(&mut self, stage: &Stage, tables: &TableInputs) -> ThreadCost {
        self.update_cost(&mut LastCost::default(), stage, tables)
    }

    pub(super) fn update_cost(
        &mut self,
        last: &mut LastCost,
        stage: &Stage,
        tables: &TableInputs,
    ) -> ThreadCost {
        if let Some(bundles) = stage.fixed_cost {
            return self.pace.thread_cost(bundles);
        }
        let values = self.cost_values(stage, tables);
        if last.stage != Some(stage.id) || last.values != values {
            let cost = self.pace.thread_cost(stage.cost.evaluate(&values));
            *last = LastCost { stage: Some(stage.id), values, cost };
        }
        last.cost
    }

    fn cost_values(&mut self, stage: &Stage, tables: &TableInputs) -> CostValues {
        let mut values = CostValues::new();
        for (&input, &slot) in stage.cost.inputs().iter().zip(&stage.cost_slots) {
            values.push(match input {
                CostInput::PushConstant { word } => {
                    tables.bindings.push_constants.get(word as usize).copied()
                }
                CostInput::Uniform { offset, .. } => {
                    let GpuRange { va, size } = tables.sets.buffer(slot, tables.sink);
                    let offset = u64::from(offset);
                    if offset + 4 <= size { self.peek(va + offset) } else { None }
                }
                CostInput::System { value, .. } if varies_by_draw(value) => None,
                CostInput::System { value, word } => {
                    tables.system_value(value, slot).get(word as usize).copied()
                }
            });
        }
        values
    }

    /// The part of a chain's time that `estimate` takes. It measures the clock before it first says
    /// that anything must be cut.
    pub(super) fn share(&mut self, estimate: Estimate) -> Result<f64> {
        let share = self.pace.share(estimate);
        Ok(if share > 1.0 && self.calibrate()? { self.pace.share(estimate) } else { share })
    }

    /// Measures the clock, unless that has been done, and says whether it did.
    pub(super) fn calibrate(&mut self) -> Result<bool> {
        let is_due = self.pace.clock() == Clock::Unmeasured;
        if is_due {
            let ticket = self.submit_calibration()?;
            self.settle(ticket)?;
        }
        Ok(is_due)
    }

    /// The application's shaders cannot tell the clock: they may end long before their bounds.
    pub(super) fn submit_calibration(&mut self) -> Result<Ticket> {
        let program = self.device.persist(|| self.library.kernel(Kernel::Calibration))?;
        let groups = CALIBRATION_ROUNDS * self.pace.cores;
        let results =
            self.device.alloc(PoolKind::Scratch, (4 * groups * calibration::THREADS).into())?;
        let mut bindings = Bindings::new();
        bindings.push(0, &[results.va().0 as u32]);
        let arguments = Arguments::default();
        let tables =
            TableInputs::new(&bindings, BindPoint::Compute, &arguments, self.device.sink());
        let thread = self.thread_cost(&program.stage, &tables);

        let mut batch = ComputeBatch::new(&self.device);
        batch.encode(&self.device, &mut self.scratch, &program, &tables, [groups, 1, 1])?;
        batch.then.push(Retire::release(results));
        let cycles = thread.cycles * f64::from(CALIBRATION_ROUNDS * calibration::THREADS);
        self.submit_compute(batch, true, |_| Lesson::Clock(cycles))
    }
}

/// One cost serves every draw until a binding changes. A whole dispatch's values bound its parts.
fn varies_by_draw(value: SystemValue) -> bool {
    use SystemValue::*;
    matches!(
        value,
        FirstVertex
            | BaseVertex
            | BaseInstance
            | FirstInstance
            | DrawIndex
            | VertexList
            | ViewIndex
            | Layer
    )
}
