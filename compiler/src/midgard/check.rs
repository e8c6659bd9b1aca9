//! Checks an allocation by following every byte of every register through the program.
//!
//! It shares no logic with the allocator, not even liveness: it runs the allocated code forwards,
//! tracking which byte of which virtual register each real byte holds, until nothing changes. Each
//! read must then find what the scheduled code names. The idea is regalloc2's checker.

use embla_hw::isa::{Unit, reg};

use super::bundle::{Allocated, Bundle, Issued, Scheduled};
use super::mir::{Goal, Kind};
use super::view::{Reg, View};

/// The 32 registers, and after them the two texture results, which share numbers with operands.
const FILE_BYTES: usize = 34 * 16;

/// What each byte holds, by the scheduled code's name for it.
type File = [Option<(Reg, u8)>; FILE_BYTES];

pub(super) fn check(
    named: &Scheduled,
    real: &Allocated,
    uniform_registers: u32,
) -> Result<(), String> {
    if real.work_registers + uniform_registers > reg::FILE_SIZE.into() {
        return Err("work and uniform registers overlap".into());
    }
    let count = named.blocks.len();
    let mut entries: Vec<Option<Box<File>>> = vec![None; count];
    entries[0] = Some(Box::new([None; FILE_BYTES]));
    let mut work = std::collections::BTreeSet::from([0]);
    // Knowledge only shrinks as paths merge, so a read that fails now would fail at the end too.
    while let Some(block) = work.pop_first() {
        let mut file = entries[block].clone().expect("a block is queued with its entry");
        for (index, pair) in named.blocks[block].iter().zip(&real.blocks[block]).enumerate() {
            run(&mut file, pair.0, pair.1, real.work_registers)
                .map_err(|fault| format!("block {block}, bundle {index}: {fault}"))?;
        }
        let last = named.blocks[block].last().and_then(|bundle| bundle.issued.last());
        let successors = match last.map(|issued| &issued.inst.kind) {
            Some(Kind::Branch(branch)) if let Goal::Block(target) = branch.to => {
                [Some(target), branch.when.map(|_| block + 1)]
            }
            _ => [Some(block + 1), None],
        };
        for successor in successors.into_iter().flatten().filter(|&successor| successor < count) {
            let merged = match &entries[successor] {
                Some(old) => {
                    Box::new(std::array::from_fn(|at| old[at].filter(|_| old[at] == file[at])))
                }
                None => file.clone(),
            };
            if entries[successor].as_ref() != Some(&merged) {
                entries[successor] = Some(merged);
                work.insert(successor);
            }
        }
    }
    Ok(())
}

fn bytes(view: View) -> impl Iterator<Item = u8> {
    let size = view.width.bytes();
    let lanes = (0..view.lanes.len()).map(move |lane| view.lanes[lane]);
    let twins = lanes.clone().filter(move |_| view.width.is_twin()).map(|lane| lane + 4);
    lanes.chain(twins).flat_map(move |lane| lane * size..(lane + 1) * size)
}

/// Where `byte` of `view`'s register is in the file, when seen from `issued`.
fn address(issued: &Issued, view: View, byte: u8, is_write: bool) -> usize {
    let is_result = issued.inst.is_texture() == is_write && matches!(view.reg.0, 28 | 29);
    (view.reg.index() + if is_result { 4 } else { 0 }) * 16 + usize::from(byte)
}

fn check_reads(file: &File, named: &Issued, real: &Issued) -> Result<(), String> {
    let [mut names, mut places] = [Vec::new(), Vec::new()];
    named.inst.reads(|view| names.push(view));
    real.inst.reads(|view| places.push(view));
    for (name, place) in names.into_iter().zip(places) {
        let is_uniform = (8..24).contains(&name.reg.0);
        let is_counter = name.reg == Reg::CONDITION && named.unit.is_some();
        for (wanted, byte) in bytes(name).zip(bytes(place)).filter(|_| !is_uniform && !is_counter) {
            let found = file.get(address(real, place, byte, false)).filter(|_| byte < 16);
            if found != Some(&Some((name.reg, wanted))) {
                return Err(format!(
                    "{place:?} should hold {name:?}, but byte {byte} has {found:?}"
                ));
            }
        }
    }
    Ok(())
}

fn run(file: &mut File, named: &Bundle, real: &Bundle, work_registers: u32) -> Result<(), String> {
    let mut written: Vec<(Option<bool>, usize)> = Vec::new();
    for (named, real) in named.issued.iter().zip(&real.issued) {
        check_reads(file, named, real)?;
        let (Some(name), Some(place)) = (named.inst.dest, real.inst.dest) else { continue };
        if (work_registers..24).contains(&place.reg.0) || bytes(place).any(|byte| byte >= 16) {
            return Err(format!("{place:?} is outside the work registers"));
        }
        if name.reg.is_virtual() {
            let is_stale =
                |held: &(Reg, u8)| held.0 == name.reg && bytes(name).any(|b| b == held.1);
            file.iter_mut().for_each(|held| _ = held.take_if(|held| is_stale(held)));
        }
        for (meant, byte) in bytes(name).zip(bytes(place)) {
            let write = (real.unit.map(Unit::is_second_stage), address(real, place, byte, true));
            if written.contains(&write) {
                return Err(format!("{place:?} is written twice at once"));
            }
            written.push(write);
            file[write.1] = Some((name.reg, meant));
        }
    }
    if named.writes_out() {
        file[..4 * 16].fill(None);
    }
    file[24 * 16..26 * 16].fill(None);
    file[31 * 16..32 * 16].fill(None);
    Ok(())
}
