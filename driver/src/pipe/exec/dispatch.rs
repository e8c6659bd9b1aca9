//! Compute jobs. Source: `jm_launch_grid` in Mesa's `pan_jm.c`.

use embla_hw::Gpu;
use embla_hw::desc::{ComputeJob, ComputeParameters, Draw, LocalStorage};

use super::Executor;
use super::attributes::{self, Stepping};
use super::bindings::Bindings;
use super::chain::{Chain, compute_invocation, count_bits};
use super::storage::{self, Reused};
use super::tables::{Arguments, Sources};
use crate::pipe::state::Dirty;
use crate::pipe::{BindPoint, ComputeProgram, Result};

/// The cycles that a job is guessed to take beside its threads'.
const JOB_COST: u64 = 200;
/// The least shared memory that a workgroup can have.
const LEAST_SHARED_BYTES: u32 = 128;

/// The open chain of compute jobs, and the memory that they take turns with.
pub(super) struct Dispatches {
    chain: Chain,
    stacks: Reused,
    shared: Reused,
}

impl Dispatches {
    pub(super) fn new() -> Self {
        Self { chain: Chain::new(), stacks: Reused::default(), shared: Reused::default() }
    }
}

impl Executor {
    pub(super) fn dispatch(
        &mut self,
        bound: &Bindings,
        base: [u32; 3],
        groups: [u32; 3],
    ) -> Result<()> {
        let Some(program) = bound.compute.filter(|_| !groups.contains(&0)) else { return Ok(()) };
        let workgroup = &program.workgroup;
        let group_size = workgroup.size.unwrap_or(bound.local_size);
        let invocations: u64 = group_size.into_iter().map(u64::from).product();
        let group_cost = invocations.max(1) * u64::from(program.stage.cost);
        let most = self.queue.pace.budget() / group_cost;
        let part = part_size(workgroup.threads, workgroup.split, groups, most);

        let starts = |axis: usize| (0..groups[axis]).step_by(part[axis] as usize);
        for z in starts(2) {
            for y in starts(1) {
                for x in starts(0) {
                    let done = [x, y, z];
                    let count = [0, 1, 2].map(|i| part[i].min(groups[i] - done[i]));
                    let base_group = [0, 1, 2].map(|i| base[i].wrapping_add(done[i]));
                    let arguments =
                        Arguments { groups, base_group, group_size, ..Default::default() };
                    let cost = group_cost * count.into_iter().map(u64::from).product::<u64>();
                    self.compute_job(bound, program, &arguments, count, cost + JOB_COST)?;
                }
            }
        }
        Ok(())
    }

    fn compute_job(
        &mut self,
        bound: &Bindings,
        program: &ComputeProgram,
        arguments: &Arguments,
        groups: [u32; 3],
        cost: u64,
    ) -> Result<()> {
        let chain = &self.dispatches.chain;
        if chain.is_full() || chain.cost + cost > self.queue.pace.budget() {
            self.flush_dispatches()?;
        }
        let threads = program.workgroup.threads;
        let groups = [0, 1, 2].map(|i| groups[i] * program.workgroup.split[i]);
        let storage = self.local_storage(program, groups)?;

        let sources = Sources::new(bound, BindPoint::Compute, arguments, self.queue.device.sink());
        let arena = &mut self.queue.arena;
        let mut draw = Draw {
            state: program.state.va(),
            thread_storage: arena.emit(&storage)?,
            ..Default::default()
        };
        sources.update(arena, &program.stage, Dirty::ALL, &mut draw)?;
        attributes::emit(arena, &sources, &program.stage, Stepping::default(), &mut draw)?;

        let task_split = threads.into_iter().map(|count| count_bits(count + 1)).sum();
        let job = ComputeJob {
            invocation: compute_invocation(threads, groups),
            parameters: ComputeParameters::new().with_job_task_split(task_split),
            draw,
            ..Default::default()
        };
        self.dispatches.chain.cost += cost;
        self.dispatches.chain.push_compute(arena, job)
    }

    fn local_storage(
        &mut self,
        program: &ComputeProgram,
        groups: [u32; 3],
    ) -> Result<LocalStorage> {
        let workgroup = &program.workgroup;
        let group_bytes = workgroup.shared_bytes.max(LEAST_SHARED_BYTES).next_power_of_two();
        // A core needs a copy for each group that it can hold, and waits for one if it has fewer.
        let held = Gpu::resident_groups(workgroup.threads.into_iter().product());
        let copies_log2 = groups.into_iter().map(count_bits).sum::<u32>().min(count_bits(held));
        let shared_size = match workgroup.shared_bytes {
            0 => 0,
            _ => {
                (u64::from(group_bytes) << copies_log2)
                    * u64::from(self.queue.device.gpu().core_ids)
            }
        };

        let stack_bytes = program.stage.stack_bytes;
        let Dispatches { stacks, shared, .. } = &self.dispatches;
        if !stacks.holds(storage::stack_size(&self.queue, stack_bytes))
            || !shared.holds(shared_size)
        {
            self.flush_dispatches()?;
        }
        let mut storage =
            storage::with_stacks(&mut self.queue, &mut self.dispatches.stacks, stack_bytes)?;
        if shared_size != 0 {
            storage.shared = self.dispatches.shared.reserve(&mut self.queue, shared_size)?;
            storage.sizes.set_shared_instances_log2(copies_log2);
            storage.sizes.set_shared_size_scale(group_bytes.ilog2() + 1);
        }
        Ok(storage)
    }

    pub(super) fn flush_dispatches(&mut self) -> Result<()> {
        let chain = std::mem::replace(&mut self.dispatches.chain, Chain::new());
        if let Some(jobs) = chain.linked() {
            self.queue.submit(jobs)?;
            self.queue.end_batch();
        }
        Ok(())
    }
}

/// The workgroups along each axis that one job takes: `most` in all if that is at least one, and
/// few enough for all six of the job's counts to share 32 bits.
fn part_size(threads: [u32; 3], split: [u32; 3], groups: [u32; 3], mut most: u64) -> [u32; 3] {
    let fixed_bits: u32 = threads.into_iter().chain(split).map(count_bits).sum();
    let mut spare_bits = 32 - fixed_bits;
    [0, 1, 2].map(|axis| {
        let count = u64::from(groups[axis]).min(most.max(1)).min(1 << spare_bits.min(16)) as u32;
        most /= u64::from(count);
        spare_bits -= count_bits(count);
        count
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_fit_the_jobs_32_bits() {
        let part = part_size([64, 1, 1], [2, 1, 1], [65535; 3], u64::MAX);
        assert_eq!(part, [65535, 512, 1]);
    }

    #[test]
    fn parts_fit_the_budget_but_are_never_empty() {
        assert_eq!(part_size([1; 3], [1; 3], [10, 10, 10], 250), [10, 10, 2]);
        assert_eq!(part_size([1; 3], [1; 3], [10, 10, 10], 0), [1; 3]);
    }
}
