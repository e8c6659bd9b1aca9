//! A chain's framebuffers, and flipping between them.

use std::os::fd::AsFd;
use std::sync::Arc;

use drm::control::{Device as _, from_u32};
use drm_ffi::mode::{add_fb, dumbbuffer};
use embla_winsys::{Bo, Deadline, Errno, Sharing, retry};

use super::card::{Framebuffer, Screen};
use super::{Mode, Output, failed};
use crate::courier::Destination;
use crate::images::PIXEL_BYTES;
use crate::ledger::Ledger;
use crate::{Error, Fit, Layout, Result};

pub(crate) struct Presenter {
    framebuffers: Vec<Arc<Framebuffer>>,
    mode: Mode,
    screen: Arc<Screen>,
}

impl Presenter {
    /// Also gives the images. The display controller allocates them, since many need contiguous
    /// memory, as in Mesa's `renderonly.c`.
    pub(crate) fn new(
        output: &Output,
        sharing: &Arc<Sharing>,
        layout: Layout,
        count: usize,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Vec<Arc<Bo>>)> {
        let screen = Screen::of(&output.display)?;
        let (node, Layout { size, stride }) = (&screen.card.node, layout);
        let (mut framebuffers, mut buffers) = (Vec::new(), Vec::new());
        for image in 0..count {
            // It is only storage: the framebuffer names our own stride.
            let create =
                || dumbbuffer::create(node.as_fd(), stride / PIXEL_BYTES, size.height, 32, 0);
            let dumb = retry(create).map_err(Error::OutOfMemory)?.handle;
            let file = from_u32(dumb).ok_or(Errno::ENOENT).and_then(|handle| {
                retry(|| node.buffer_to_prime_fd(handle, drm::CLOEXEC | drm::RDWR))
            });
            let added =
                retry(|| add_fb(node.as_fd(), size.width, size.height, stride, 32, 24, dumb));
            // The framebuffer and the dma-buf each keep the memory.
            let closed = retry(|| dumbbuffer::destroy(node.as_fd(), dumb));
            let handle = added.and_then(|added| from_u32(added.fb_id).ok_or(Errno::ENOENT));
            let handle = handle.map_err(failed("add a framebuffer"))?;
            let (node, ledger) = (Arc::clone(node), Arc::clone(ledger));
            framebuffers.push(Arc::new(Framebuffer { node, handle, ledger, image }));
            let bo = closed.and(file).and_then(|file| sharing.import(file.as_fd()));
            buffers.push(Arc::new(bo.map_err(Error::OutOfMemory)?));
        }
        Ok((Self { framebuffers, mode: output.mode, screen }, buffers))
    }
}

impl Destination for Presenter {
    /// The kernel takes one flip at a time, and cannot call it back.
    fn is_ready(&self) -> bool {
        !self.screen.is_flipping()
    }

    fn expects_events(&self) -> bool {
        self.screen.is_flipping()
    }

    fn show(&mut self, image: usize) -> Result<Fit> {
        self.screen.show(&self.framebuffers[image], self.mode).map(|()| Fit::Exact)
    }

    fn listen(&mut self, deadline: Deadline) -> Result<()> {
        self.screen.card.listen(deadline)
    }
}
