//! A display controller of which we are the master, and what its CRTCs show.

use std::collections::HashMap;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use drm::control::{Device as _, Event, PageFlipFlags, connector, crtc, framebuffer};
use embla_winsys::{Deadline, Errno, retry, wait_for_file};
use nix::poll::PollFlags;

use super::{Display, Mode, failed, is_plugged_in};
use crate::courier::LISTEN_SLICE;
use crate::ledger::Ledger;
use crate::{Error, Result, lock};

const FLIP_PATIENCE: Duration = Duration::from_secs(1);

/// A card has one master, so the whole process shares it.
static OPEN_CARDS: Mutex<Vec<Weak<Card>>> = Mutex::new(Vec::new());

pub(super) struct Node(File);

impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for Node {}
impl drm::control::Device for Node {}

/// One of a chain's images, as the display controller knows it.
pub(super) struct Framebuffer {
    pub(super) node: Arc<Node>,
    pub(super) handle: framebuffer::Handle,
    pub(super) ledger: Arc<Ledger>,
    pub(super) image: usize,
}

/// Removing one that is on the screen would turn the screen off, so its CRTC keeps it too.
impl Drop for Framebuffer {
    fn drop(&mut self) {
        if let Err(error) = retry(|| self.node.destroy_framebuffer(self.handle)) {
            log::debug!("cannot remove a framebuffer: {error}");
        }
    }
}

/// What we have put on a CRTC.
#[derive(Default)]
struct Scanout {
    mode: Option<Mode>,
    shown: Option<Arc<Framebuffer>>,
    /// Takes its place at the next refresh, as the frame with this id.
    pending: Option<(Arc<Framebuffer>, u64)>,
}

impl Scanout {
    fn finish_flip(&mut self) {
        let Some((new, id)) = self.pending.take() else { return };
        new.ledger.mark_shown(id);
        if let Some(old) = self.shown.replace(new) {
            old.ledger.release(old.image);
        }
    }
}

pub(super) struct Card {
    pub(super) path: PathBuf,
    pub(super) node: Arc<Node>,
    /// The CRTCs that are ours. Their events all come through the one file.
    scanouts: Mutex<HashMap<crtc::Handle, Scanout>>,
}

impl Card {
    pub(super) fn open(path: &Path) -> Result<Arc<Self>> {
        let mut cards = lock(&OPEN_CARDS);
        cards.retain(|card| card.strong_count() > 0);
        if let Some(card) = cards.iter().filter_map(Weak::upgrade).find(|card| card.path == path) {
            return Ok(card);
        }
        let file = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path);
        let node = Arc::new(Node(file.map_err(failed("open the card"))?));
        // As libdrm's `drmIsMaster`: only the master gets so far as to hear that the token is bad.
        if retry(|| drm_ffi::auth::auth_magic_token(node.as_fd(), 0)).err() == Some(Errno::EACCES) {
            return Err(Error::InUse(format!("another program controls {}", path.display())));
        }
        let card = Arc::new(Self { path: path.to_owned(), node, scanouts: Mutex::default() });
        cards.push(Arc::downgrade(&card));
        Ok(card)
    }

    /// Handles the flips that have ended on any CRTC, after waiting for one if there is none.
    pub(super) fn listen(&self, deadline: Deadline) -> Result<()> {
        wait_for_file(self.node.as_fd(), PollFlags::POLLIN, deadline).map_err(failed("poll"))?;
        let mut scanouts = lock(&self.scanouts);
        let events = match self.node.receive_events() {
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => return Ok(()),
            events => events.map_err(failed("read events"))?,
        };
        for event in events {
            if let Event::PageFlip(flip) = event {
                scanouts.entry(flip.crtc).and_modify(Scanout::finish_flip);
            }
        }
        Ok(())
    }
}

/// A display with a CRTC to itself. Dropping it brings back what was shown before.
pub(super) struct Screen {
    pub(super) card: Arc<Card>,
    connector: connector::Handle,
    pub(super) crtc: crtc::Handle,
    before: Option<crtc::Info>,
}

impl Screen {
    /// The one that the display's other chains use, so that it stays lit from one to the next.
    pub(super) fn of(display: &Display) -> Result<Arc<Self>> {
        let mut known = lock(&display.screen);
        let screen = known.upgrade().map_or_else(|| Self::claim(display).map(Arc::new), Ok)?;
        *known = Arc::downgrade(&screen);
        Ok(screen)
    }

    fn claim(display: &Display) -> Result<Self> {
        let (card, connector) = (Card::open(&display.path)?, display.connector);
        let node = &card.node;
        let info = plugged_in(node, connector)?;
        let resources = node.resource_handles().map_err(failed("list CRTCs"))?;
        let current = info.current_encoder().and_then(|it| node.get_encoder(it).ok()?.crtc());
        let encoders = info.encoders().iter().flat_map(|&encoder| node.get_encoder(encoder));
        let possible =
            encoders.flat_map(|encoder| resources.filter_crtcs(encoder.possible_crtcs()));

        let mut scanouts = lock(&card.scanouts);
        let free = possible.filter(|crtc| !scanouts.contains_key(crtc));
        // Its own comes first, then one that shows nothing.
        let rank = |it: &crtc::Info| (Some(it.handle()) != current, it.mode().is_some());
        let chosen = free.flat_map(|crtc| node.get_crtc(crtc)).min_by_key(rank);
        let chosen =
            chosen.ok_or_else(|| Error::InUse("every CRTC that can drive it is".into()))?;
        let crtc = chosen.handle();
        scanouts.insert(crtc, Scanout::default());
        drop(scanouts);
        Ok(Self { card, connector, crtc, before: (Some(crtc) == current).then_some(chosen) })
    }

    pub(super) fn is_flipping(&self) -> bool {
        lock(&self.card.scanouts)[&self.crtc].pending.is_some()
    }

    /// No flip may be pending. Setting a mode shows the frame before it returns.
    pub(super) fn show(&self, framebuffer: &Arc<Framebuffer>, id: u64, mode: Mode) -> Result<()> {
        let (node, handle) = (&self.card.node, framebuffer.handle);
        // Flips go on after the monitor has gone.
        plugged_in(node, self.connector)?;
        let mut scanouts = lock(&self.card.scanouts);
        let scanout = scanouts.entry(self.crtc).or_default();
        if scanout.mode == Some(mode) {
            retry(|| node.page_flip(self.crtc, handle, PageFlipFlags::EVENT, None))
                .map_err(failed("flip"))?;
            scanout.pending = Some((Arc::clone(framebuffer), id));
        } else {
            retry(|| {
                node.set_crtc(self.crtc, Some(handle), (0, 0), &[self.connector], Some(mode.0))
            })
            .map_err(failed("set the mode"))?;
            (scanout.mode, scanout.pending) = (Some(mode), Some((Arc::clone(framebuffer), id)));
            scanout.finish_flip();
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // The event of a flip left pending would be taken for that of the CRTC's next user.
        let deadline = Deadline::after(FLIP_PATIENCE);
        while self.is_flipping() && !deadline.remaining().is_zero() {
            if self.card.listen(Deadline::after(LISTEN_SLICE)).is_err() {
                break;
            }
        }
        let mut scanouts = lock(&self.card.scanouts);
        let has_shown = scanouts[&self.crtc].shown.is_some();
        if let Some(before) = self.before.filter(|it| has_shown && it.framebuffer().is_some()) {
            let (node, framebuffer, at) =
                (&self.card.node, before.framebuffer(), before.position());
            let restore =
                || node.set_crtc(self.crtc, framebuffer, at, &[self.connector], before.mode());
            if let Err(error) = retry(restore) {
                log::info!("cannot bring back what the display showed: {error}");
            }
        }
        scanouts.remove(&self.crtc);
    }
}

fn plugged_in(node: &Node, connector: connector::Handle) -> Result<connector::Info> {
    let info =
        retry(|| node.get_connector(connector, false)).map_err(failed("read the connector"))?;
    is_plugged_in(&info)
        .then_some(info)
        .ok_or_else(|| Error::Lost("the display is unplugged".into()))
}
