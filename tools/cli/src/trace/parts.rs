//! The parts of memory that a chain leads to, and how each reads as text.

use std::fmt::Debug;
use std::ops::Range;

use embla_hw::GpuVa;
use embla_hw::isa::{self, Body, BranchOp, Bundle, QUADWORD, Tag};

use super::memory::Memory;

/// No shader crosses a block of this size.
const CODE_BLOCK: u64 = 16 << 20;

/// How a part is to be held against the model's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Should be the same.
    Data,
    /// Should be the same, but the model must go on with its own, since it checks that the
    /// fragment job sees what the tiler saw.
    Positions,
    /// Differs from run to run, and may be read back: timestamps and each core's counters.
    Varies,
    /// The GPU's working memory, AFBC and checksums, whose coding the model does not share.
    Private,
}

pub(super) struct Part {
    /// 0 for a job, and one more for each pointer followed from it.
    pub(super) depth: usize,
    /// The position in the chain of the job that leads to it, from 1.
    pub(super) job: usize,
    pub(super) name: String,
    pub(super) range: Range<u64>,
    pub(super) role: Role,
    pub(super) lines: Vec<String>,
}

/// A line for each field of a descriptor, without what is zero, false or null.
pub(super) fn fields(descriptor: &impl Debug) -> Vec<String> {
    const EMPTY: [&str; 5] = ["0", "0x0", "0.0", "false", "None"];
    let text = format!("{descriptor:#?}");
    let (mut lines, mut path) = (Vec::<(String, Vec<&str>)>::new(), Vec::new());
    for line in text.lines().map(|line| line.trim().trim_end_matches(',')) {
        let (name, value) = line.split_once(": ").unwrap_or(("", line));
        if line.ends_with(['{', '[', '(']) {
            path.push((name, line.ends_with('[')));
        } else if matches!(line, "}" | "]" | ")") {
            path.pop();
        } else if !EMPTY.contains(&value) || matches!(path.last(), Some((_, true))) {
            let names = path.iter().map(|(name, _)| *name).filter(|name| !name.is_empty());
            let owner = names.collect::<Vec<_>>().join(".");
            let field = line.strip_suffix(": true").unwrap_or(line);
            match lines.last_mut().filter(|(last, _)| *last == owner) {
                Some((_, fields)) => fields.push(field),
                None => lines.push((owner, vec![field])),
            }
        }
    }
    lines.retain(|(_, fields)| !fields.iter().all(|field| EMPTY.contains(field)));
    let join = |(owner, fields): (String, Vec<&str>)| match owner.is_empty() {
        true => fields.join(", "),
        false => format!("{owner}: {}", fields.join(", ")),
    };
    lines.into_iter().map(join).collect()
}

/// Uniforms, as words and as floats.
pub(super) fn uniforms(bytes: &[u8]) -> Vec<String> {
    let line = |register: &[u8; 16]| {
        let words = register.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let hexadecimal: String = words.clone().map(|word| format!("{word:08x} ")).collect();
        format!("{hexadecimal} {:?}", Vec::from_iter(words.map(f32::from_bits)))
    };
    bytes.as_chunks().0.iter().map(line).collect()
}

/// The code that a shader pointer leads to. Nothing gives its length, so it ends at the first last
/// bundle that no branch goes beyond.
pub(super) fn shader(memory: &Memory, start: GpuVa) -> Vec<u8> {
    let room = memory.room_at(start).min(CODE_BLOCK) as usize;
    let (mut code, mut reached) = (Vec::new(), 0);
    loop {
        let longest = (4 * QUADWORD).min(room - code.len());
        let bytes = memory.bytes(start + code.len() as u64, longest).unwrap_or_default();
        let Ok(bundle) = Bundle::decode(&bytes) else {
            // The disassembler will say what is wrong with these.
            code.extend(bytes);
            return code;
        };
        code.extend(&bytes[..bundle.tag.quadwords() * QUADWORD]);
        let next = (code.len() / QUADWORD) as i64;
        if let Body::Alu(isa::AluBundle { branch: Some(branch), .. }) = bundle.body
            && branch.op() != BranchOp::Discard
            && branch.target_tag() != Tag::End
        {
            reached = reached.max(next + i64::from(branch.offset()));
        }
        if bundle.next == Tag::End && reached < next {
            return code;
        }
    }
}

#[cfg(test)]
mod tests {
    use embla_hw::desc::{Sampler, SamplerAddressing, Wrap};

    use super::*;

    #[test]
    fn fields_that_say_nothing_are_left_out_but_arrays_stay_whole() {
        let addressing = SamplerAddressing::new().with_wrap_s(Wrap::Repeat);
        let sampler = Sampler { addressing, border_color: [0, 0, 7, 0], ..Default::default() };
        let lines = fields(&sampler);
        assert!(
            lines[1].starts_with("addressing: wrap_s: Repeat, wrap_t: ClampToEdge"),
            "{lines:?}"
        );
        assert!(lines[1].ends_with("compare: Never, seamless_cube"), "{lines:?}");
        assert_eq!(lines[2..], ["border_color: 0, 0, 7, 0"]);
    }
}
