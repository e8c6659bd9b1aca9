//! Fences: what their signal proves, and how and when it came.

use std::ops::{Index, IndexMut};
use std::sync::{Arc, OnceLock};

use embla_winsys::{FenceInfo, FenceStatus, Time};

use crate::job::Slot;

/// A number of chains in each slot, counted from the first. A slot ends its chains in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress(pub(super) [u64; 2]);

impl Progress {
    pub(super) fn join(self, other: Self) -> Self {
        Self([0, 1].map(|slot| self.0[slot].max(other.0[slot])))
    }
}

impl Index<Slot> for Progress {
    type Output = u64;

    fn index(&self, slot: Slot) -> &u64 {
        &self.0[slot as usize]
    }
}

impl IndexMut<Slot> for Progress {
    fn index_mut(&mut self, slot: Slot) -> &mut u64 {
        &mut self.0[slot as usize]
    }
}

/// One event on two timelines, which give each chain the same duration.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) model: Time,
    /// Where submits come at the host's times. A program behind the shim has only that clock to
    /// hold a fence's time against.
    pub(super) host: Time,
}

impl Moment {
    pub(super) fn latest(self, other: Self) -> Self {
        Self { model: self.model.max(other.model), host: self.host.max(other.host) }
    }

    pub(super) fn after(self, nanoseconds: u64) -> Self {
        Self { model: Time(self.model.0 + nanoseconds), host: Time(self.host.0 + nanoseconds) }
    }
}

/// The model whose chain a fence ends, and the chains that have then ended there.
#[derive(Clone, Copy, Default)]
pub(super) struct Origin {
    /// Zero if no chain is behind the fence.
    pub(super) model: u64,
    pub(super) proves: Progress,
}

#[derive(Clone)]
pub(super) struct Fence(Arc<Shared>);

struct Shared {
    origin: Origin,
    end: OnceLock<(FenceStatus, Moment)>,
}

impl Fence {
    pub(super) fn pending(origin: Origin) -> Self {
        Self(Arc::new(Shared { origin, end: OnceLock::new() }))
    }

    pub(super) fn signalled() -> Self {
        let fence = Self::pending(Origin::default());
        fence.signal(FenceStatus::Succeeded, Moment::default());
        fence
    }

    pub(super) fn signal(&self, status: FenceStatus, at: Moment) {
        self.0.end.get_or_init(|| (status, at));
    }

    pub(super) fn origin(&self) -> Origin {
        self.0.origin
    }

    pub(super) fn status(&self) -> FenceStatus {
        self.0.end.get().map_or(FenceStatus::Pending, |end| end.0)
    }

    pub(super) fn signalled_at(&self) -> Option<Moment> {
        self.0.end.get().map(|end| end.1)
    }

    pub(super) fn info(&self) -> FenceInfo {
        FenceInfo { status: self.status(), signalled_at: self.signalled_at().map(|at| at.model) }
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.0.end.get().is_some()
    }
}
