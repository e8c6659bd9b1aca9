//! A swapchain's images, and their way to its surface.

use std::os::fd::BorrowedFd;
use std::sync::{Arc, Once};

use embla_winsys::{Bo, Deadline, DmaBuf, Sharing};

use crate::courier::Courier;
use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Error, Fit, Frame, Layout, Request, Result, Surface, kms, wayland, x11};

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

/// Where a frame lies, along one axis, in a window of another size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gravity {
    Start,
    Centre,
    End,
}

impl Gravity {
    pub(crate) fn offset(self, frame: u32, window: u32) -> i32 {
        let room = window.cast_signed() - frame.cast_signed();
        match self {
            Self::Start => 0,
            Self::Centre => room / 2,
            Self::End => room,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct ChainDesc<'a> {
    pub linear: Layout,
    /// What the images can be instead, best first.
    pub compressed: &'a [Layout],
    pub images: usize,
    pub blends_alpha: bool,
    /// For x and y. With it, the frames suit a window of any size.
    pub gravity: Option<[Gravity; 2]>,
}

/// Dropping it shows what was presented, after which the application may close its connection.
pub struct Chain {
    route: Route,
    ledger: Arc<Ledger>,
    /// The images as a window system has them. Empty if frames are copied.
    dma_bufs: Vec<DmaBuf>,
    first_fence: Once,
}

enum Route {
    Nowhere,
    Courier { _thread: Courier },
    Wayland(Box<wayland::Presenter>),
}

impl Chain {
    /// Also gives the layout of its images, and their buffers by index.
    pub fn new(
        surface: &Surface,
        sharing: &Arc<Sharing>,
        desc: &ChainDesc<'_>,
    ) -> Result<(Self, Layout, Vec<Arc<Bo>>)> {
        let ledger = Ledger::new(desc.images);
        let supply = Supply { sharing, desc };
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
                (Route::Wayland(Box::new(to)), agreed)
            }
            Surface::Display(output) => {
                let (to, images) = kms::Presenter::new(output, &supply, &ledger)?;
                (Route::Courier { _thread: Courier::start(to, &ledger)? }, unshared(images))
            }
        };
        if !images.layout.is_linear() {
            log::info!("frames are compressed, with the modifier {:#x}", images.layout.modifier);
        }
        let chain = Self { route, ledger, dma_bufs, first_fence: Once::new() };
        Ok((chain, images.layout, images.buffers))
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
        self.give_back(image);
        is_idle.map(|_| None).map_err(|error| Error::Lost(format!("cannot poll a buffer: {error}")))
    }

    /// Takes back an image that was acquired and not presented.
    pub fn give_back(&self, image: usize) {
        self.ledger.undo_acquire(image);
    }

    /// Waits until the frame with this id, or a later one, has been shown. Says whether it was in
    /// time, and gives up early if [`Self::health`] says that it never will be.
    pub fn wait_until_shown(&self, id: u64, deadline: Deadline) -> bool {
        match &self.route {
            Route::Wayland(presenter) => presenter.wait_until_shown(id, deadline),
            _ => self.ledger.wait_until_shown(id, deadline),
        }
    }

    /// What earlier frames found.
    pub fn health(&self) -> Result<Fit> {
        self.ledger.health()
    }

    /// Presents an image that the GPU has yet to finish. Gives the request back where that cannot
    /// be put off, and then the caller must [`commit`](Self::commit) it.
    pub fn defer(&self, request: Request) -> Result<Frame, Request> {
        match self.route {
            Route::Nowhere => Ok(Frame::new(&self.ledger, request, false)),
            Route::Courier { .. } => Ok(Frame::new(&self.ledger, request, true)),
            Route::Wayland(_) => Err(request),
        }
    }

    /// Makes the window system wait for a sync file before it reads an image, if it can be made to.
    pub fn add_fence(&self, image: usize, sync_file: BorrowedFd<'_>) -> bool {
        let added =
            self.dma_bufs.get(image).is_some_and(|it| it.add_write_fence(sync_file).is_ok());
        if added {
            self.first_fence.call_once(|| log::info!("frames go to the compositor with fences"));
        }
        added
    }

    /// Presents an image that could not be deferred, and that is finished or has a fence.
    pub fn commit(&self, request: &Request) {
        if let Route::Wayland(presenter) = &self.route {
            self.ledger.report(presenter.commit(request).map(|()| Fit::Exact));
        }
    }
}
