//! Committing a chain's frames, each in its turn, and hearing when they are shown.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use embla_winsys::Deadline;
use wayland_client::Proxy;
use wayland_client::protocol::wl_callback::WlCallback;
use wayland_client::protocol::wl_surface::{self, WlSurface};
use wayland_protocols::wp::presentation_time::client::wp_presentation;
use wayland_protocols::wp::presentation_time::client::wp_presentation_feedback::{
    Event, WpPresentationFeedback as Feedback,
};

use super::buffers::Buffers;
use super::link::{Link, listener};
use super::{WaylandSurface, lost};
use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Damage, Pacing, Rectangle, Request, Result, lock};

/// A hidden window hears nothing of its frames, yet presenting and waiting must end.
const FRAME_PATIENCE: Duration = Duration::from_secs(1);
/// From then on. Programs that keep time by their frames must not crawl while out of sight.
const HIDDEN_FRAME: Duration = Duration::from_millis(33);

pub(crate) struct Presenter {
    buffers: Buffers,
    surface: WlSurface,
    ledger: Arc<Ledger>,
    /// `None` before the first commit.
    last_pacing: Mutex<Option<Pacing>>,
    /// The last id that was committed, and when it counts as shown even without a word of that.
    overdue: Mutex<Option<(u64, Deadline)>>,
    sight: Arc<Sight>,
    /// Dropped last, with the queue that the rest is on.
    link: Arc<Link>,
}

/// What the compositor's events tell of the window.
#[derive(Default)]
struct Sight {
    /// A frame callback is on its way.
    awaits_turn: AtomicBool,
    /// The last wait for a frame ran out.
    is_hidden: AtomicBool,
}

impl Sight {
    fn patience(&self) -> Deadline {
        Deadline::after(if self.is_hidden.load(Relaxed) { HIDDEN_FRAME } else { FRAME_PATIENCE })
    }
}

impl Presenter {
    pub(crate) fn new(
        surface: &WaylandSurface,
        supply: &Supply<'_>,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Agreed)> {
        let (link, surface) = surface.open()?;
        let (buffers, agreed) = Buffers::new(&link, supply, ledger)?;
        let (ledger, (last_pacing, overdue, sight)) = (Arc::clone(ledger), Default::default());
        Ok((Self { buffers, surface, ledger, last_pacing, overdue, sight, link }, agreed))
    }

    pub(crate) fn acquire(&self, deadline: Deadline) -> Result<Option<usize>> {
        self.listen(deadline, || self.ledger.has_free());
        self.ledger.acquire(Deadline::PAST)
    }

    pub(crate) fn wait_until_shown(&self, id: u64, deadline: Deadline) -> bool {
        let overdue = lock(&self.overdue).filter(|&(last, due)| last >= id && due <= deadline);
        self.listen(overdue.map_or(deadline, |(_, due)| due), || self.ledger.is_shown(id));
        if let Some((last, _)) = overdue
            && !self.ledger.is_shown(id)
            && self.ledger.health().is_ok()
        {
            self.sight.is_hidden.store(true, Relaxed);
            self.ledger.mark_shown(last);
        }
        self.ledger.is_shown(id)
    }

    fn listen(&self, deadline: Deadline, done: impl Fn() -> bool) {
        if let Err(error) = self.link.wait(deadline, done) {
            self.ledger.report(Err(error));
        }
    }

    pub(crate) fn commit(&self, request: &Request) -> Result<()> {
        let buffer = self.buffers.prepare(request.image)?;
        let last_pacing = lock(&self.last_pacing).replace(request.pacing);
        if last_pacing == Some(Pacing::Fifo) {
            self.wait_for_turn()?;
        }
        if request.pacing == Pacing::Fifo {
            self.ask_for_turn()?;
        }
        if request.id != 0 {
            self.ask_for_feedback(request.id)?;
        }
        self.ledger.lend(request.image);
        self.surface.attach(Some(buffer), 0, 0);
        // An earlier chain's frame may differ anywhere.
        self.damage(if last_pacing.is_some() { &request.damage } else { &Damage::Whole });
        self.surface.commit();
        self.link.wait(Deadline::PAST, || false).map(drop)
    }

    fn damage(&self, damage: &Damage) {
        match damage {
            Damage::Within(parts)
                if self.surface.version() >= wl_surface::REQ_DAMAGE_BUFFER_SINCE =>
            {
                for &Rectangle { x, y, size } in parts {
                    let [x, y, width, height] =
                        [x, y, size.width, size.height].map(u32::cast_signed);
                    self.surface.damage_buffer(x, y, width, height);
                }
            }
            // Every version of the surface has this form, and it covers any scale.
            _ => self.surface.damage(0, 0, i32::MAX, i32::MAX),
        }
    }

    /// Waits until the compositor has drawn the last frame.
    fn wait_for_turn(&self) -> Result<()> {
        let is_turn = || !self.sight.awaits_turn.load(Acquire);
        let got_turn = self.link.wait(self.sight.patience(), is_turn)?;
        self.sight.is_hidden.store(!got_turn, Relaxed);
        Ok(())
    }

    fn ask_for_turn(&self) -> Result<()> {
        if self.sight.awaits_turn.swap(true, Acquire) {
            return Ok(());
        }
        let sight = Arc::clone(&self.sight);
        let done = listener::<WlCallback>(move |_| sight.awaits_turn.store(false, Release));
        let request = wl_surface::Request::Frame {};
        self.surface.send_constructor::<WlCallback>(request, done).map(drop).map_err(lost)
    }

    /// Without `wp_presentation`, a frame counts as shown once it is committed.
    fn ask_for_feedback(&self, id: u64) -> Result<()> {
        let Some(presentation) = &self.link.presentation else {
            self.ledger.mark_shown(id);
            return Ok(());
        };
        let (ledger, sight) = (Arc::clone(&self.ledger), Arc::clone(&self.sight));
        let on_event = listener::<Feedback>(move |event| match event {
            Event::Presented { .. } => {
                sight.is_hidden.store(false, Relaxed);
                ledger.mark_shown(id);
            }
            Event::Discarded => ledger.mark_shown(id),
            _ => {}
        });
        let request = wp_presentation::Request::Feedback { surface: self.surface.clone() };
        presentation.send_constructor::<Feedback>(request, on_event).map_err(lost)?;
        *lock(&self.overdue) = Some((id, self.sight.patience()));
        Ok(())
    }
}
