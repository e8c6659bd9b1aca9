//! A chain's framebuffers, and flipping between them.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use drm::control::{Device as _, framebuffer, from_u32};
use drm_ffi::DRM_MODE_FB_MODIFIERS;
use drm_ffi::mode::{add_fb, add_fb2, dumbbuffer};
use embla_winsys::{Deadline, Errno, retry};

use super::card::{Framebuffer, Node, Screen};
use super::{Output, failed, planes};
use crate::courier::Destination;
use crate::images::{Images, PIXEL_BYTES};
use crate::ledger::Ledger;
use crate::supply::Supply;
use crate::{Error, Fit, Layout, Request, Result, Size};

pub(crate) struct Presenter {
    framebuffers: Vec<Arc<Framebuffer>>,
    output: Output,
    /// The images are compressed, and the display has yet to show one.
    is_on_trial: bool,
    screen: Arc<Screen>,
}

impl Presenter {
    pub(crate) fn new(
        output: &Output,
        supply: &Supply<'_>,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Images)> {
        let screen = Screen::of(&output.display)?;
        let modifiers = match output.display.needs_linear.load(Relaxed) {
            true => Vec::new(),
            false => planes::modifiers(&screen.card.node, screen.crtc)
                .inspect_err(|error| log::info!("cannot list the display's modifiers: {error}"))
                .unwrap_or_default(),
        };
        let attempt = |layout| Self::with_layout(output, &screen, supply, layout, ledger);
        for layout in supply.compressed(|modifier| modifiers.contains(&modifier)) {
            match attempt(layout) {
                Ok(made) => return Ok(made),
                Err(error) => log::info!("giving up the modifier {:#x}: {error}", layout.modifier),
            }
        }
        attempt(supply.desc.linear)
    }

    /// The display controller allocates the images, since many need contiguous memory, as in Mesa's
    /// `renderonly.c`.
    fn with_layout(
        output: &Output,
        screen: &Arc<Screen>,
        supply: &Supply<'_>,
        layout: Layout,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Images)> {
        let (node, Layout { stride, bytes, .. }) = (&screen.card.node, layout);
        let (mut framebuffers, mut buffers) = (Vec::new(), Vec::new());
        for image in 0..supply.desc.images {
            // It is only storage: the framebuffer names our own stride, and AFBC's headers take
            // further rows.
            let (width, rows) = (stride / PIXEL_BYTES, bytes.div_ceil(stride));
            let create = || dumbbuffer::create(node.as_fd(), width, rows, 32, 0);
            let dumb = retry(create).map_err(Error::OutOfMemory)?.handle;
            let file = from_u32(dumb).ok_or(Errno::ENOENT).and_then(|handle| {
                retry(|| node.buffer_to_prime_fd(handle, drm::CLOEXEC | drm::RDWR))
            });
            let added = add_framebuffer(node, dumb, layout);
            // The framebuffer and the dma-buf each keep the memory.
            let closed = retry(|| dumbbuffer::destroy(node.as_fd(), dumb));
            let handle = added.map_err(failed("add a framebuffer"))?;
            let (node, ledger) = (Arc::clone(node), Arc::clone(ledger));
            framebuffers.push(Arc::new(Framebuffer { node, handle, ledger, image }));
            let bo = closed.and(file).and_then(|file| supply.sharing.import(file.as_fd()));
            buffers.push(Arc::new(bo.map_err(Error::OutOfMemory)?));
        }
        let (output, screen) = (output.clone(), Arc::clone(screen));
        let presenter = Self { framebuffers, output, is_on_trial: !layout.is_linear(), screen };
        Ok((presenter, Images::of(supply.sharing, layout, buffers)))
    }
}

/// A linear one names no modifier, since some display controllers know none.
fn add_framebuffer(node: &Node, buffer: u32, layout: Layout) -> Result<framebuffer::Handle, Errno> {
    let (node, Layout { size: Size { width, height }, stride, modifier, .. }) =
        (node.as_fd(), layout);
    let id = if layout.is_linear() {
        retry(|| add_fb(node, width, height, stride, 32, 24, buffer))?.fb_id
    } else {
        let [buffers, strides, offsets] = [buffer, stride, 0].map(|first| [first, 0, 0, 0]);
        let (format, modifiers, flags) =
            (planes::FORMAT, [modifier, 0, 0, 0], DRM_MODE_FB_MODIFIERS);
        let add = || {
            add_fb2(node, width, height, format, &buffers, &strides, &offsets, &modifiers, flags)
        };
        retry(add)?.fb_id
    };
    from_u32(id).ok_or(Errno::ENOENT)
}

impl Destination for Presenter {
    /// The kernel takes one flip at a time, and cannot call it back.
    fn is_ready(&self) -> bool {
        !self.screen.is_flipping()
    }

    fn expects_events(&self) -> bool {
        self.screen.is_flipping()
    }

    /// A page flip takes no damage.
    fn show(&mut self, Request { image, id, .. }: Request) -> Result<Fit> {
        let framebuffer = &self.framebuffers[image];
        match self.screen.show(framebuffer, id, self.output.mode) {
            // A driver checks a framebuffer against its CRTC and mode only now.
            Err(error) if self.is_on_trial => {
                log::info!("the display gets no more compressed frames: {error}");
                self.output.display.needs_linear.store(true, Relaxed);
                framebuffer.ledger.release(image);
                Ok(Fit::Refused)
            }
            shown => {
                self.is_on_trial = false;
                shown.map(|()| Fit::Exact)
            }
        }
    }

    fn listen(&mut self, deadline: Deadline) -> Result<()> {
        self.screen.card.listen(deadline)
    }
}
