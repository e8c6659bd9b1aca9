//! A chain's pixmaps, and their presentation.

use std::sync::Arc;
use std::time::Duration;

use embla_winsys::{Deadline, DmaBuf};
use x11rb::NONE;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::present::{self, PixmapRequest};
use x11rb::protocol::xproto::{ConnectionExt as _, Pixmap};

use super::dri3::Dri3;
use super::events::{Event, Events};
use super::regions::Regions;
use super::upload::Uploader;
use super::{X11Window, size_of_window};
use crate::courier::Destination;
use crate::images::Images;
use crate::ledger::Ledger;
use crate::supply::{Agreed, Supply};
use crate::{Damage, Fit, Gravity, Pacing, Request, Result, Size};

/// The frames of a closed window never complete, so a silent server is asked this often.
const WINDOW_CHECK: Duration = Duration::from_millis(100);

pub(crate) struct Presenter {
    window: X11Window,
    ledger: Arc<Ledger>,
    size: Size,
    gravity: Option<[Gravity; 2]>,
    /// Without Present there are neither events nor pixmaps, and frames go straight to the window.
    events: Option<Events>,
    pixmaps: Vec<Pixmap>,
    /// Unless the pixmaps are the images themselves.
    uploader: Option<Uploader>,
    /// Without XFixes every frame is sent whole.
    regions: Option<Regions>,
    /// The last frame filled the window, so the next need only replace what differs.
    is_filled: bool,
    pending: Vec<Pending>,
    last_refresh: u64,
    next_check: Deadline,
}

/// A frame that was sent and has not completed.
struct Pending {
    pixmap: Pixmap,
    pacing: Pacing,
    id: u64,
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
            gravity: supply.desc.gravity,
            events: Events::select(window)?,
            pixmaps: Vec::new(),
            uploader: None,
            regions: Regions::query(window)?,
            is_filled: false,
            pending: Vec::new(),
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
            presenter.create_pixmaps(supply.desc.images, depth)?;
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

    /// Where a frame's corner goes in the window as it is now.
    fn corner(&self) -> Result<[i16; 2]> {
        let Some([x, y]) = self.gravity else { return Ok([0; 2]) };
        let (frame, window) = (self.size, size_of_window(&self.window.geometry()?));
        let offsets = [x.offset(frame.width, window.width), y.offset(frame.height, window.height)];
        Ok(offsets.map(|offset| offset.min(i16::MAX.into()) as i16))
    }

    fn request(&self, pixmap: Pixmap, pacing: Pacing) -> PixmapRequest<'static> {
        // A refresh that has passed means the next, whose earlier frame the server then skips.
        let (options, target_msc) = match pacing {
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
        self.pending.iter().all(|frame| frame.pacing != Pacing::Fifo)
    }

    /// A pixmap that was flipped to stays in use until the next frame.
    fn expects_events(&self) -> bool {
        !self.pending.is_empty() || self.ledger.lent_count() > 1
    }

    fn show(&mut self, Request { image, pacing, id, damage }: Request) -> Result<Fit> {
        let (pixmap, corner) = (self.pixmaps.get(image).copied(), self.corner()?);
        if let Some(uploader) = &mut self.uploader {
            let (target, at) = pixmap.map_or((self.window.id, corner), |it| (it, [0; 2]));
            uploader.put(image, target, at)?;
        }
        // A part of a frame could not stand in for a pending one that the server skips.
        let may_be_part = self.is_filled && corner == [0; 2] && self.pending.is_empty();
        let region = match (&damage, &self.regions) {
            (Damage::Within(parts), Some(regions)) if may_be_part => Some(regions.make(parts)?),
            _ => None,
        };
        let (update, [x_off, y_off]) = (region.as_ref().map_or(NONE, |it| it.id), corner);
        let request = |it| PixmapRequest { update, x_off, y_off, ..self.request(it, pacing) };
        let connection = self.window.connection();
        let sent = pixmap.map(|it| connection.send_trait_request_without_reply(request(it)));
        drop(region);
        // The server answers in order, so by this reply it has read the copy.
        let geometry = self.window.geometry();
        if let Some((request, pixmap)) = sent.zip(pixmap) {
            request?.check()?;
            self.pending.push(Pending { pixmap, pacing, id });
        } else {
            self.ledger.mark_shown(id);
            self.ledger.release(image);
        }
        self.next_check = Deadline::after(WINDOW_CHECK);
        self.is_filled = size_of_window(&geometry?) == self.size;
        Ok(if self.is_filled || self.gravity.is_some() { Fit::Exact } else { Fit::Resized })
    }

    fn listen(&mut self, deadline: Deadline) -> Result<()> {
        let Some(events) = &self.events else { return Ok(()) };
        for event in events.take(deadline)? {
            match event {
                Event::Complete { serial, refresh } => {
                    if let Some(frame) = self.pending.iter().position(|it| it.pixmap == serial) {
                        self.ledger.mark_shown(self.pending.remove(frame).id);
                        self.last_refresh = refresh;
                    }
                }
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
