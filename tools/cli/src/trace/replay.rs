//! `embla replay`.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use embla_hw::GpuVa;
use embla_sim::{Model, Waivers};
use embla_winsys::trace::Record;
use embla_winsys::{Bo, BoFlags, Deadline, FenceStatus, Kernel, Submit, Syncobj};

use super::memory::Memory;
use super::parts::{Part, Role};
use super::playback::{Chain, Origin, Playback, Source, Step, outcome};
use super::walk;
use crate::output::say;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    source: Source,
    /// Go on after a difference, from the trace's results, and name the first of each chain
    #[arg(long)]
    keep_going: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut trace = options.source.open()?;
    let mut replay = Replay::new(&trace)?;
    say(&trace.origin);
    let (mut running, mut chains, mut differences) = (None, 0, 0);
    while let Some(step) = trace.next()? {
        match step {
            Step::Change(record) => replay.change(&trace.memory, record, running.is_some())?,
            Step::Submit(chain) => running = Some(replay.run(&trace, &chain)?),
            Step::End(traced) => {
                let Some(run) = running.take() else { continue };
                chains += 1;
                if let Some(difference) = replay.compare(&trace.memory, &run, traced)? {
                    say(format_args!("chain {}: {difference}", run.number));
                    differences += 1;
                    if !options.keep_going {
                        bail!(
                            "the model and the trace differ; `embla decode --chain {chains}` shows the chain"
                        );
                    }
                }
            }
        }
    }
    trace.ending().into_iter().for_each(say);
    if let Some(run) = running {
        say(format_args!("On the model, chain {} {}", run.number, run.outcome));
    }
    if differences > 0 {
        bail!("the model and the trace differ in {differences} of {chains} chains");
    }
    say(format_args!("The model agrees with all {chains} chains"));
    Ok(())
}

struct Replay {
    model: Arc<Model>,
    kernel: Arc<dyn Kernel>,
    /// Each buffer by its address, and whether it is a heap, which the CPU cannot see.
    buffers: BTreeMap<u64, (Bo, bool)>,
    /// The bytes in which the model was left to differ, as the trace and the model had them. While
    /// both stay so, the difference is no later chain's.
    kept: HashMap<u64, [u8; 2]>,
}

/// A chain that the model has run.
struct Run {
    number: u64,
    status: FenceStatus,
    outcome: String,
    parts: Vec<Part>,
}

impl Replay {
    fn new(trace: &Playback) -> Result<Self> {
        let Origin { gpu, core_mask, version, .. } = trace.origin;
        let waivers = if version == 1 { Waivers::TRACE_VERSION_1 } else { Waivers::default() };
        let model = Arc::new(Model::for_replay(gpu, core_mask, waivers)?);
        Ok(Self { kernel: model.clone(), model, buffers: BTreeMap::new(), kept: HashMap::new() })
    }

    /// Follows the CPU. What the GPU wrote is for the model to write itself.
    fn change(&mut self, memory: &Memory, record: Record, is_running: bool) -> Result<()> {
        match record {
            Record::Create { address, size, flags } => {
                let created = self.model.create_bo_at(address, size, flags);
                let created =
                    created.with_context(|| format!("no buffer can be at {address:#x}"))?;
                let bo = Bo::adopt(&self.kernel, created, size);
                self.buffers.insert(address, (bo, flags == BoFlags::HEAP));
            }
            Record::Free { address } => drop(self.buffers.remove(&address)),
            Record::Write { address, bytes } if !is_running => {
                self.write(memory, address, &bytes)?
            }
            _ => {}
        }
        Ok(())
    }

    fn write(&self, memory: &Memory, address: u64, bytes: &[u8]) -> Result<()> {
        if let Some((buffer, offset)) = memory.locate(address, bytes.len()) {
            let mapping = self.buffers[&buffer].0.map();
            mapping.with_context(|| format!("cannot write at {address:#x}"))?.write(offset, bytes);
        }
        Ok(())
    }

    fn run(&self, trace: &Playback, chain: &Chain) -> Result<Run> {
        let fence = Syncobj::new(&self.kernel)?;
        self.model.set_seed(chain.seed);
        // A trace has no lists of buffers, as its chains ran one at a time. Any one will do.
        let listed = self.buffers.values().next().map(|(bo, _)| bo.handle());
        let submitted = self.kernel.submit(&Submit {
            first_job: chain.first_job.0,
            requirements: chain.requirements,
            waits: &[],
            signal: Some(fence.handle()),
            bos: listed.as_slice(),
        });
        let ended = submitted.and_then(|_| fence.wait(Deadline::NEVER));
        let status =
            ended.and_then(|_| fence.info()).map_or_else(FenceStatus::Failed, |it| it.status);
        let cause = self.model.take_fault().map(|fault| format!(" ({fault})")).unwrap_or_default();
        let parts = walk::chain(&trace.memory, &trace.origin, chain.first_job);
        Ok(Run { number: chain.number, status, outcome: outcome(status) + &cause, parts })
    }

    /// Describes the first difference, and gives the model the trace's results to go on from.
    fn compare(
        &mut self,
        memory: &Memory,
        run: &Run,
        traced: FenceStatus,
    ) -> Result<Option<String>> {
        let roles = Roles::of(&run.parts);
        let (mut first, mut count, mut kept) = (None, 0, HashMap::new());
        for (&start, (bo, _)) in self.buffers.iter().filter(|(_, (_, is_heap))| !is_heap) {
            let (image, mut mapping) = (memory.image(start), bo.map()?);
            for (offset, ours) in Vec::from_iter(image.changes(&mapping, bo.size() as usize)) {
                let mut theirs = vec![0; ours.len()];
                image.read(offset, &mut theirs);
                for (at, (&theirs, &ours)) in (offset..).zip(theirs.iter().zip(&ours)) {
                    let address = start + at as u64;
                    if theirs == ours {
                        continue;
                    }
                    let is_old = self.kept.get(&address).is_some_and(|old| *old == [theirs, ours]);
                    let role = if is_old { Role::Private } else { roles.at(address) };
                    if matches!(role, Role::Data | Role::Positions) {
                        count += 1;
                        first = first.or_else(|| Some(describe(memory, run, bo, address)));
                    }
                    match role {
                        Role::Data | Role::Varies => mapping.write(at, &[theirs]),
                        _ => _ = kept.insert(address, [theirs, ours]),
                    }
                }
            }
        }
        self.kept = kept;
        if traced != run.status {
            return Ok(Some(format!(
                "it {} in the trace, but on the model it {}",
                outcome(traced),
                run.outcome
            )));
        }
        // What a chain leaves when it stops is anyone's guess.
        let first = first.filter(|_| traced == FenceStatus::Succeeded).transpose()?;
        Ok(first.map(|first| format!("{first}; {count} bytes differ in all")))
    }
}

/// The ranges of a chain that are not plain data.
struct Roles(Vec<(Range<u64>, Role)>);

impl Roles {
    fn of(parts: &[Part]) -> Self {
        let special = parts.iter().filter(|part| part.role != Role::Data);
        let mut ranges: Vec<_> = special.map(|part| (part.range.clone(), part.role)).collect();
        ranges.sort_by_key(|(range, _)| (range.start, range.end));
        Self(ranges)
    }

    fn at(&self, address: u64) -> Role {
        let before = &self.0[..self.0.partition_point(|(range, _)| range.start <= address)];
        before.last().filter(|(range, _)| range.contains(&address)).map_or(Role::Data, |it| it.1)
    }
}

/// Names the word that holds a differing byte, and gives both its values.
fn describe(memory: &Memory, run: &Run, bo: &Bo, address: u64) -> Result<String> {
    let word = GpuVa(address).align_down(4);
    let len = memory.room_at(word).min(4) as usize;
    let (offset, mut theirs, mut ours) = ((word.0 - bo.address()) as usize, [0; 4], [0; 4]);
    memory.image(bo.address()).read(offset, &mut theirs[..len]);
    bo.map()?.read(offset, &mut ours[..len]);
    let [theirs, ours] = [theirs, ours].map(u32::from_le_bytes);
    let holders = run.parts.iter().filter(|part| part.range.contains(&address));
    let place = match holders.min_by_key(|part| part.range.end - part.range.start) {
        Some(Part { job, name, range, .. }) => {
            format!("byte {} of the {name} (job {job})", word.0.saturating_sub(range.start))
        }
        None => format!("byte {offset} of the buffer at {:#x}", bo.address()),
    };
    Ok(format!("at {word}, {place}, the trace has {theirs:#010x} and the model {ours:#010x}"))
}
