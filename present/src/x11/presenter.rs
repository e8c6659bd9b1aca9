//! A chain's pixmaps, and their presentation.

use std::sync::Arc;
use std::time::Duration;

use embla_winsys::{Deadline, DmaBuf};
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::present::{self, PixmapRequest};
use x11rb::protocol::xproto::{ConnectionExt as _, Pixmap};

use super::dri3::Dri3;
use super::events::{Event, Events};
use super::upload::Uploader;
use super::{X11Window, size_of_window};
use crate::courier::Destination;
use crate::images::Images;
use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Fit, Pacing, Result, Size};

/// The frames of a closed window never complete, so a silent server is asked this often.
const WINDOW_CHECK: Duration = Duration::from_millis(100);

pub(crate) struct Presenter {
    window: X11Window,
    ledger: Arc<Ledger>,
    size: Size,
    pacing: Pacing,
    /// Without Present there are neither events nor pixmaps, and frames go straight to the window.
    events: Option<Events>,
    pixmaps: Vec<Pixmap>,
    /// Unless the pixmaps are the images themselves.
    uploader: Option<Uploader>,
    /// Frames that were sent and have not completed.
    pending: usize,
    last_refresh: u64,
    next_check: Deadline,
}

impl Presenter {
    pub(crate) fn new(
        window: &X11Window,
        supply: &Supply<'_>,
        ledger: &Arc<Ledger>,
    ) -> Result<(Self, Agreed)> {
        let depth = window.checked_geometry()?.depth;
        let mut presenter = Self {
            window: window.clone(),
            ledger: Arc::clone(ledger),
            size: supply.desc.linear.size,
            pacing: supply.desc.pacing,
            events: Events::select(window)?,
            pixmaps: Vec::new(),
            uploader: None,
            pending: 0,
            last_refresh: 0,
            next_check: Deadline::PAST,
        };
        let dri3 = if presenter.events.is_some() { Dri3::query(window, depth)? } else { None };
        let lists = |modifier| dri3.as_ref().is_some_and(|dri3| dri3.lists(modifier));
        let agreed = supply.offer(lists, |images| match &dri3 {
            Some(dri3) => presenter.share(dri3, images),
            None => Ok(None),
        })?;
        if !agreed.dma_bufs.is_empty() {
            log::info!("the X server takes frames without a copy");
            return Ok((presenter, agreed));
        }
        if presenter.events.is_some() {
            presenter.create_pixmaps(supply.count, depth)?;
        }
        presenter.uploader = Some(Uploader::new(window, &agreed.images, depth)?);
        Ok((presenter, agreed))
    }

    /// Makes the images into pixmaps, if the server takes them all.
    fn share(&mut self, dri3: &Dri3<'_>, images: &Images) -> Result<Option<Vec<DmaBuf>>> {
        let Some(dma_bufs) = images.export() else { return Ok(None) };
        for dma_buf in &dma_bufs {
            let Some(pixmap) = dri3.import(dma_buf, images.layout)? else {
                self.free_pixmaps();
                return Ok(None);
            };
            self.pixmaps.push(pixmap);
        }
        Ok(Some(dma_bufs))
    }

    fn create_pixmaps(&mut self, count: usize, depth: u8) -> Result<()> {
        let (connection, size) = (self.window.connection(), self.size);
        for _ in 0..count {
            let (id, width, height) =
                (connection.generate_id()?, size.width as u16, size.height as u16);
            connection.create_pixmap(depth, id, self.window.id, width, height)?.check()?;
            self.pixmaps.push(id);
        }
        Ok(())
    }

    /// The server keeps those that it has yet to show.
    fn free_pixmaps(&mut self) {
        // A connection that fails has freed everything.
        let connection = self.window.connection();
        let freed = self.pixmaps.drain(..).flat_map(|pixmap| connection.free_pixmap(pixmap));
        freed.for_each(|request| request.ignore_error());
        let _ = connection.flush();
    }

    fn request(&self, pixmap: Pixmap) -> PixmapRequest<'static> {
        // A refresh that has passed means the next, whose earlier frame the server then skips.
        let (options, target_msc) = match self.pacing {
            Pacing::Immediate => (present::Option::ASYNC, 0),
            Pacing::Mailbox => (present::Option::NONE, 0),
            Pacing::Fifo => (present::Option::NONE, self.last_refresh + 1),
        };
        // We hear of other chains' frames too, which this serial tells from ours.
        let (window, serial, options) = (self.window.id, pixmap, options.into());
        PixmapRequest { window, pixmap, serial, options, target_msc, ..Default::default() }
    }
}

impl Destination for Presenter {
    /// Naming later refreshes would not do: two that have both passed fall on the same one.
    fn is_ready(&self) -> bool {
        self.pacing != Pacing::Fifo || self.pending == 0
    }

    /// A pixmap that was flipped to stays in use until the next frame.
    fn expects_events(&self) -> bool {
        self.pending > 0 || self.ledger.lent_count() > 1
    }

    fn show(&mut self, image: usize) -> Result<Fit> {
        let pixmap = self.pixmaps.get(image).copied();
        if let Some(uploader) = &mut self.uploader {
            uploader.put(image, pixmap.unwrap_or(self.window.id))?;
        }
        let connection = self.window.connection();
        let sent = pixmap.map(|it| connection.send_trait_request_without_reply(self.request(it)));
        // The server answers in order, so by this reply it has read the copy.
        let geometry = self.window.geometry();
        match sent {
            Some(request) => request?.check().map(|()| self.pending += 1)?,
            None => self.ledger.release(image),
        }
        self.next_check = Deadline::after(WINDOW_CHECK);
        Ok(if size_of_window(&geometry?) == self.size { Fit::Exact } else { Fit::Resized })
    }

    fn listen(&mut self, deadline: Deadline) -> Result<()> {
        let Some(events) = &self.events else { return Ok(()) };
        for event in events.take(deadline)? {
            match event {
                Event::Complete { serial, refresh } if self.pixmaps.contains(&serial) => {
                    (self.pending, self.last_refresh) = (self.pending.saturating_sub(1), refresh);
                }
                Event::Complete { .. } => {}
                Event::Idle { pixmap } => {
                    if let Some(image) = self.pixmaps.iter().position(|&it| it == pixmap) {
                        self.ledger.release(image);
                    }
                }
            }
        }
        if self.next_check.remaining().is_zero() {
            self.next_check = Deadline::after(WINDOW_CHECK);
            self.window.geometry()?;
        }
        Ok(())
    }
}

impl Drop for Presenter {
    fn drop(&mut self) {
        self.free_pixmaps();
    }
}
