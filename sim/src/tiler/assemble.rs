//! Primitive assembly: from a tiler job's indices to points, lines and triangles.
//!
//! Source: Mesa's `pan_jm.c`, which passes OpenGL's modes and provoking vertex straight through.

use std::iter::once;

use embla_hw::desc::{DrawMode, IndexType, PrimitiveRestart, TilerJob};

use crate::descriptor::require_aligned;
use crate::fault::{Fault, Result, known};
use crate::footprint::LINE_BYTES;
use crate::memory::Memory;
use crate::planted::{self, Defect};
use crate::stores::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topology {
    Points,
    Lines,
    Triangles,
}

/// The vertices of one primitive. A point or line repeats its last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Corners {
    pub(crate) vertices: [u32; 3],
    /// The vertex that flat varyings come from.
    pub(crate) provoking: u32,
}

/// The primitives of one instance, whose shaded vertices number `vertex_count`.
pub(super) fn primitives(
    memory: &Memory,
    job: &TilerJob,
    vertex_count: u32,
) -> Result<(Topology, Vec<Corners>)> {
    let (primitive, flags) = (&job.primitive, job.primitive.flags);
    let topology = topology(flags.draw_mode())?;
    let first_provokes = if topology == Topology::Lines {
        known!(flags.first_provoking_vertex(), "lines without the first provoking vertex flag");
        !job.draw.flags.flat_shading_vertex()
    } else {
        known!(!job.draw.flags.flat_shading_vertex(), "a flat shading vertex for {topology:?}");
        flags.first_provoking_vertex()
    };

    let count = u64::from(primitive.index_count_minus_one) + 1;
    let (mut indices, all_ones) = match flags.index_type() {
        IndexType::U8 => (read_indices::<1>(memory, job, count)?, Some(0xff)),
        IndexType::U16 => (read_indices::<2>(memory, job, count)?, Some(0xffff)),
        IndexType::U32 => (read_indices::<4>(memory, job, count)?, Some(u32::MAX)),
        _ => {
            known!(count <= vertex_count.into(), "{count} vertices drawn of {vertex_count} shaded");
            ((0..count as u32).collect(), None)
        }
    };
    let restart = match flags.restart() {
        PrimitiveRestart::Implicit => all_ones,
        PrimitiveRestart::Explicit => all_ones.and(Some(primitive.restart_index)),
        _ => None,
    };

    if planted::is(Defect::RestartsEndList) {
        const RUN: usize = 256;
        let is_empty = |run: &[u32]| run.iter().all(|&index| Some(index) == restart);
        let end = indices.chunks_exact(RUN).position(is_empty);
        indices.truncate(end.map_or(usize::MAX, |runs| runs * RUN));
    }

    let mut assembled = Vec::new();
    for run in indices.split_mut(|&index| Some(index) == restart) {
        run.iter_mut()
            .for_each(|index| *index = index.wrapping_add_signed(primitive.base_vertex_offset));
        assemble(flags.draw_mode(), first_provokes, run, &mut assembled);
    }
    let highest = assembled.iter().flat_map(|corners| corners.vertices).max().unwrap_or(0);
    known!(highest < vertex_count, "an index that names vertex {highest} of {vertex_count} shaded");
    Ok((topology, assembled))
}

fn topology(mode: DrawMode) -> Result<Topology> {
    use DrawMode::*;
    match mode {
        Points => Ok(Topology::Points),
        Lines | LineStrip | LineLoop => Ok(Topology::Lines),
        Triangles | TriangleStrip | TriangleFan | Polygon | Quads | QuadStrip => {
            Ok(Topology::Triangles)
        }
        _ => Err(Fault::unknown(format!("the draw mode {mode:?}"))),
    }
}

fn read_indices<const BYTES: usize>(
    memory: &Memory,
    job: &TilerJob,
    count: u64,
) -> Result<Vec<u32>> {
    const FIELD: &str = "Primitive.indices";
    require_aligned(job.primitive.indices, BYTES as u64, FIELD)?;
    let len = usize::try_from(count * BYTES as u64).unwrap_or(usize::MAX);
    let span = memory.span(job.primitive.indices.0, len).map_err(|fault| fault.field(FIELD))?;
    memory.stores.read(Path::Index, once(span.addresses(0, len)))?;
    memory.afbc.raw_reads.note(span.addresses(0, len).step_by(LINE_BYTES as usize));
    let index = |offset| {
        let mut word = [0; 4];
        span.read_bytes(offset, &mut word[..BYTES]).map(|()| u32::from_le_bytes(word))
    };
    (0..len).step_by(BYTES).map(index).collect()
}

/// Adds the primitives of one run between restarts.
fn assemble(mode: DrawMode, first_provokes: bool, run: &[u32], out: &mut Vec<Corners>) {
    let mut add = |vertices, first, last| {
        out.push(Corners { vertices, provoking: if first_provokes { first } else { last } });
    };
    let mut line = |a, b| add([a, b, b], a, b);
    match mode {
        DrawMode::Points => run.iter().for_each(|&v| line(v, v)),
        DrawMode::Lines => run.chunks_exact(2).for_each(|v| line(v[0], v[1])),
        DrawMode::LineStrip | DrawMode::LineLoop => {
            run.windows(2).for_each(|v| line(v[0], v[1]));
            if let (DrawMode::LineLoop, &[first, .., last]) = (mode, run) {
                line(last, first);
            }
        }
        DrawMode::TriangleStrip => {
            for (i, v) in run.windows(3).enumerate() {
                add([v[0], v[1 + i % 2], v[2 - i % 2]], v[0], v[2]);
            }
        }
        DrawMode::TriangleFan => {
            run.windows(2).skip(1).for_each(|v| add([run[0], v[0], v[1]], v[0], v[1]));
        }
        DrawMode::Polygon => {
            run.windows(2).skip(1).for_each(|v| add([run[0], v[0], v[1]], run[0], run[0]));
        }
        DrawMode::Quads => {
            for v in run.chunks_exact(4) {
                add([v[0], v[1], v[3]], v[0], v[3]);
                add([v[1], v[2], v[3]], v[0], v[3]);
            }
        }
        DrawMode::QuadStrip => {
            for v in run.windows(4).step_by(2) {
                add([v[0], v[1], v[3]], v[0], v[3]);
                add([v[2], v[0], v[3]], v[0], v[3]);
            }
        }
        _ => run.chunks_exact(3).for_each(|v| add([v[0], v[1], v[2]], v[0], v[2])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assembled(mode: DrawMode, first_provokes: bool, run: &[u32]) -> Vec<([u32; 3], u32)> {
        let mut out = Vec::new();
        assemble(mode, first_provokes, run, &mut out);
        out.iter().map(|corners| (corners.vertices, corners.provoking)).collect()
    }

    #[test]
    fn strips_keep_their_winding_and_fans_skip_the_hub() {
        let run = [0, 1, 2, 3];
        assert_eq!(
            assembled(DrawMode::TriangleStrip, false, &run),
            [([0, 1, 2], 2), ([1, 3, 2], 3)]
        );
        assert_eq!(assembled(DrawMode::TriangleFan, true, &run), [([0, 1, 2], 1), ([0, 2, 3], 2)]);
    }

    #[test]
    fn a_loop_closes_only_if_it_has_a_line() {
        assert_eq!(assembled(DrawMode::LineLoop, true, &[7]), []);
        assert_eq!(assembled(DrawMode::LineLoop, true, &[7, 8]), [([7, 8, 8], 7), ([8, 7, 7], 8)]);
    }
}
