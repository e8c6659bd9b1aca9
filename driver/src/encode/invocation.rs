//! The word that gives a job its numbers of threads and groups.

use embla_hw::desc::{Invocation, InvocationShifts};

/// The bits that a count takes in [`Invocation::sizes`].
pub(crate) fn count_bits(count: u32) -> u32 {
    u32::BITS - (count - 1).leading_zeros()
}

/// A compute job's threads. Their [`count_bits`] must sum to 32 at most.
/// Source: `panfrost_pack_work_groups_compute` in Mesa's `pan_encoder.h`.
pub(super) fn compute_invocation(threads: [u32; 3], groups: [u32; 3]) -> Invocation {
    let (mut sizes, mut starts, mut next) = (0, [0; 6], 0);
    for (start, count) in starts.iter_mut().zip(threads.into_iter().chain(groups)) {
        *start = next;
        sizes |= (count - 1).unbounded_shl(next);
        next += count_bits(count);
    }
    let shifts = InvocationShifts::new()
        .with_size_y(starts[1])
        .with_size_z(starts[2])
        .with_workgroups_x(starts[3])
        .with_workgroups_y(starts[4])
        .with_workgroups_z(starts[5])
        .with_thread_group_split(starts[3]);
    Invocation { sizes, shifts }
}

/// A draw's threads: groups of one, with vertices along y and instances along z.
#[inline(always)]
pub(super) fn draw_invocation(vertices: u32, instances: u32) -> Invocation {
    const ONE_INSTANCE: InvocationShifts = InvocationShifts::new()
        .with_workgroups_z(32)
        .with_thread_group_split(InvocationShifts::MIN_EFFICIENT_SPLIT);
    if instances <= 1 {
        return Invocation { sizes: vertices - 1, shifts: ONE_INSTANCE };
    }
    let instance_start = count_bits(vertices);
    Invocation {
        sizes: (vertices - 1) | (instances - 1).unbounded_shl(instance_start),
        shifts: ONE_INSTANCE.with_workgroups_z(instance_start),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_count_takes_just_the_bits_that_it_needs() {
        let Invocation { sizes, shifts } = compute_invocation([5, 1, 2], [256, 3, 1]);
        assert_eq!(sizes, 4 | 1 << 3 | 255 << 4 | 2 << 12);
        assert_eq!([shifts.size_y(), shifts.size_z(), shifts.workgroups_x()], [3, 3, 4]);
        assert_eq!([shifts.workgroups_y(), shifts.workgroups_z()], [12, 14]);
    }
}
