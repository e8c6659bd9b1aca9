//! A swapchain's images, and their way to its surface.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use embla_winsys::{Bo, Deadline, DmaBuf, Sharing};

use crate::courier::Courier;
use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Error, Fit, Frame, Layout, Result, Surface, kms, wayland, x11};

/// When frames are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pacing {
    /// At once, even if that tears.
    Immediate,
    /// At each refresh, the newest.
    Mailbox,
    /// At each refresh, the oldest.
    Fifo,
}

/// One on the screen, one on its way there, one waiting and one being drawn.
const IMAGES_NEVER_TO_WAIT: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct ChainDesc<'a> {
    pub linear: Layout,
    /// What the images can be instead, best first.
    pub compressed: &'a [Layout],
    pub min_images: u32,
    pub pacing: Pacing,
    pub blends_alpha: bool,
}

/// Dropping it shows what was presented, after which the application may close its connection.
pub struct Chain {
    route: Route,
    ledger: Arc<Ledger>,
    pacing: Pacing,
    /// The images as a window system has them. Empty if frames are copied.
    dma_bufs: Vec<DmaBuf>,
}

enum Route {
    Nowhere,
    Courier { _thread: Courier },
    Wayland(wayland::Presenter),
}

impl Chain {
    /// Also gives the layout of its images, and their buffers by index.
    pub fn new(
        surface: &Surface,
        sharing: &Arc<Sharing>,
        desc: &ChainDesc<'_>,
    ) -> Result<(Self, Layout, Vec<Arc<Bo>>)> {
        let count = match desc.pacing {
            Pacing::Fifo => desc.min_images,
            Pacing::Mailbox | Pacing::Immediate => desc.min_images.max(IMAGES_NEVER_TO_WAIT),
        } as usize;
        let ledger = Ledger::new(count);
        let supply = Supply { sharing, desc, count };
        let unshared = |images| Agreed { images, dma_bufs: Vec::new() };
        let (route, Agreed { images, dma_bufs }) = match surface {
            Surface::Headless => {
                let layout = supply.compressed(|_| true).next().unwrap_or(desc.linear);
                (Route::Nowhere, unshared(supply.allocate(layout)?))
            }
            Surface::X11(window) => {
                let (to, agreed) = x11::Presenter::new(window, &supply, &ledger)?;
                (Route::Courier { _thread: Courier::start(to, &ledger)? }, agreed)
            }
            Surface::Wayland(surface) => {
                let (to, agreed) = wayland::Presenter::new(surface, &supply, &ledger)?;
                (Route::Wayland(to), agreed)
            }
            Surface::Display(output) => {
                let (to, images) = kms::Presenter::new(output, &supply, &ledger)?;
                (Route::Courier { _thread: Courier::start(to, &ledger)? }, unshared(images))
            }
        };
        if !images.layout.is_linear() {
            log::info!("frames are compressed, with the modifier {:#x}", images.layout.modifier);
        }
        Ok((Self { route, ledger, pacing: desc.pacing, dma_bufs }, images.layout, images.buffers))
    }

    /// Gives an image that nothing reads any more, or none if there is none in time.
    pub fn acquire(&self, deadline: Deadline) -> Result<Option<usize>> {
        let image = match &self.route {
            Route::Wayland(presenter) => presenter.acquire(deadline),
            _ => self.ledger.acquire(deadline),
        };
        let Some(image) = image? else { return Ok(None) };
        // A compositor gives a buffer back once it has submitted its reads, not finished them.
        let is_idle = self.dma_bufs.get(image).map_or(Ok(true), |file| file.wait_idle(deadline));
        if is_idle == Ok(true) {
            return Ok(Some(image));
        }
        self.ledger.undo_acquire(image);
        is_idle.map(|_| None).map_err(|error| Error::Lost(format!("cannot poll a buffer: {error}")))
    }

    /// What earlier frames found.
    pub fn health(&self) -> Result<Fit> {
        self.ledger.health()
    }

    /// Presents an image that the GPU has yet to finish. Gives `None` where that cannot be put off,
    /// and then the caller must [`commit`](Self::commit) it.
    pub fn defer(&self, image: usize) -> Option<Frame> {
        match self.route {
            Route::Nowhere => Some(Frame::new(&self.ledger, image, None)),
            Route::Courier { .. } => Some(Frame::new(&self.ledger, image, Some(self.pacing))),
            Route::Wayland(_) => None,
        }
    }

    /// Makes the window system wait for a sync file before it reads an image, if it can be made to.
    pub fn add_fence(&self, image: usize, sync_file: BorrowedFd<'_>) -> bool {
        self.dma_bufs.get(image).is_some_and(|file| file.add_write_fence(sync_file).is_ok())
    }

    /// Presents an image that could not be deferred, and that is finished or has a fence.
    pub fn commit(&self, image: usize) {
        if let Route::Wayland(presenter) = &self.route {
            self.ledger.report(presenter.commit(image).map(|()| Fit::Exact));
        }
    }
}
