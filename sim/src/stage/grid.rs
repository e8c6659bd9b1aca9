//! How many threads a job has, and how a draw numbers them.
//!
//! Sources: Mesa's `pan_encoder.h`, `pan_attributes.c` and `docs/drivers/panfrost/instancing.rst`.

use embla_hw::desc::{Draw, Invocation};

use crate::fault::{Result, known};

pub(crate) struct Grid {
    /// The threads of a workgroup.
    pub(crate) size: [u32; 3],
    pub(crate) groups: [u32; 3],
}

impl Grid {
    pub(crate) fn of(invocation: &Invocation) -> Result<Self> {
        let s = invocation.shifts;
        let starts =
            [0, s.size_y(), s.size_z(), s.workgroups_x(), s.workgroups_y(), s.workgroups_z(), 32];
        known!(starts.is_sorted(), "invocation shifts that do not rise to 32: {starts:?}");
        known!(invocation.sizes != u32::MAX, "a job of 2^32 threads");
        let count = |i: usize| {
            let below_next = u64::from(invocation.sizes) & ((1 << starts[i + 1]) - 1);
            (below_next >> starts[i]) as u32 + 1
        };
        Ok(Self { size: [0, 1, 2].map(count), groups: [3, 4, 5].map(count) })
    }
}

/// The vertices of a vertex or tiler job.
#[derive(Clone, Copy)]
pub(crate) struct VertexIds {
    pub(crate) vertices: u32,
    pub(crate) instances: u32,
    /// From one instance's first linear id to the next one's.
    stride: u32,
}

impl VertexIds {
    pub(crate) fn of(invocation: &Invocation, draw: &Draw) -> Result<Self> {
        let Grid { size, groups: [columns, vertices, instances] } = Grid::of(invocation)?;
        known!(size == [1; 3] && columns == 1, "a draw whose vertices do not lie along y");
        let stride = if instances > 1 { draw.flags.instance_size().get() } else { vertices.into() };
        known!(
            stride.saturating_mul(instances.into()) <= u32::MAX.into(),
            "{instances} instances of {stride} vertices, which overflow the linear id"
        );
        Ok(Self { vertices, instances, stride: stride as u32 })
    }

    pub(crate) fn linear(&self, instance: u32, vertex: u32) -> u32 {
        (instance * self.stride).wrapping_add(vertex)
    }

    /// The hardware pads the vertex count itself, and the draw has to agree with it.
    pub(crate) fn check_padding(&self) -> Result<()> {
        let (stride, padded) = (self.stride, padded_count(self.vertices));
        known!(
            self.instances == 1 || u64::from(stride) == padded,
            "an instance size of {stride}, where the hardware pads {} to {padded}",
            self.vertices
        );
        Ok(())
    }
}

/// From 20 up, the least count of the form {1, 3, 5, 7, 9} times a power of two that lies above
/// every count with the same four leading bits.
fn padded_count(vertices: u32) -> u64 {
    match vertices {
        ..10 => vertices.into(),
        10..20 => vertices.next_multiple_of(2).into(),
        _ => {
            let unit = vertices.ilog2() - 3;
            let above = u64::from(vertices >> unit) + 1;
            (if above == 9 { above } else { above.next_multiple_of(2) }) << unit
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn padding_follows_mesas_examples() {
        let counts = [9, 11, 19, 20, 32, 36, 70, 127];
        assert_eq!(counts.map(padded_count), [9, 12, 20, 24, 36, 40, 72, 128]);
    }
}
