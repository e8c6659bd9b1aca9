//! A display controller beside the GPU, if `EMBLA_SIM_DISPLAY` names a file for its monitor.
//!
//! Each picture that the monitor gets is appended to that file: its width and height as 32-bit
//! words, then its pixels. A dark screen is 0 by 0. Refreshes wait while the file is locked, and
//! removing the file unplugs the monitor.
//!
//! Source: Linux 6.12, `drivers/gpu/drm/drm_{auth,crtc,dumb_buffers,framebuffer,plane}.c` and
//! `drm_gem_framebuffer_helper.c`.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{IntoRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use drm_ffi as drm;
use embla_sim::{DmaBuf, Exporter, errno_of, scan_out_afbc};
use embla_winsys::Errno;

use crate::ioctl::{Call, Outcome, ensure};
use crate::planes::{self, AFBC, Decoder, LINEAR, XRGB};

/// Only the second CRTC can drive the encoder, and only the second connector has a monitor.
const CRTCS: [u32; 2] = [31, 32];
const ENCODER: u32 = 41;
const CONNECTORS: [u32; 2] = [51, 52];
const CONSOLE: u32 = 60;
const MAX_SIDE: u32 = 4096;
/// Widths, heights and refresh rates. The console uses the first, and the monitor prefers it.
const MODES: [(u16, u16, u32); 2] = [(320, 240, 60), (200, 150, 50)];

static CARD: Mutex<Card> = Mutex::new(Card {
    clients: BTreeMap::new(),
    master: None,
    framebuffers: BTreeMap::new(),
    scanout: Some(Scanout { mode: 0, framebuffer: CONSOLE, picture: None }),
    flip: None,
    last_id: CONSOLE,
});

/// The inode of the socket that stands for an open card.
type ClientId = u64;

struct Card {
    clients: BTreeMap<ClientId, Client>,
    master: Option<ClientId>,
    framebuffers: BTreeMap<u32, Framebuffer>,
    scanout: Option<Scanout>,
    /// The framebuffer for the next refresh.
    flip: Option<u32>,
    last_id: u32,
}

struct Client {
    events: UnixStream,
    dumb_buffers: BTreeMap<u32, Arc<DmaBuf>>,
    sees_all_planes: bool,
}

struct Framebuffer {
    owner: ClientId,
    memory: Arc<DmaBuf>,
    size: (u32, u32),
    pitch: u32,
    modifier: u64,
}

impl Framebuffer {
    /// Its pixels, and their pitch. A frame that does not decode is white.
    fn rows(&self) -> (Vec<u8>, usize) {
        let (mut bytes, (width, height)) = (vec![0; self.memory.size() as usize], self.size);
        self.memory.file().read_exact_at(&mut bytes, 0).expect("a dma-buf has its size");
        if self.modifier == LINEAR {
            return (bytes, self.pitch as usize);
        }
        let pixels = scan_out_afbc(&bytes, self.modifier, width, height);
        let pitch = 4 * width as usize;
        (pixels.unwrap_or_else(|| vec![0xff; pitch * height as usize]), pitch)
    }
}

struct Scanout {
    mode: usize,
    framebuffer: u32,
    /// As last sent to the monitor.
    picture: Option<Vec<u8>>,
}

fn card() -> MutexGuard<'static, Card> {
    CARD.lock().unwrap_or_else(PoisonError::into_inner)
}

fn monitor_path() -> Option<PathBuf> {
    std::env::var_os("EMBLA_SIM_DISPLAY").filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn monitor() -> Option<File> {
    File::options().append(true).open(monitor_path()?).ok()
}

pub(crate) fn exists() -> bool {
    monitor_path().is_some()
}

/// Gives the program's descriptor, which is the master if there is no other.
pub(crate) fn open(flags: c_int) -> Result<c_int, Errno> {
    let (events, theirs) = UnixStream::pair().map_err(errno_of)?;
    events.set_nonblocking(true).map_err(errno_of)?;
    theirs.set_nonblocking(flags & libc::O_NONBLOCK != 0).map_err(errno_of)?;
    let theirs = File::from(OwnedFd::from(theirs));
    let id = theirs.metadata().map_err(errno_of)?.ino();
    let mut card = card();
    card.forget_closed_clients();
    card.clients
        .insert(id, Client { events, dumb_buffers: BTreeMap::new(), sees_all_planes: false });
    card.master.get_or_insert(id);
    Ok(theirs.into_raw_fd())
}

pub(crate) fn is_open_card(status: &libc::stat64) -> bool {
    status.st_mode & libc::S_IFMT == libc::S_IFSOCK && card().clients.contains_key(&status.st_ino)
}

pub(crate) fn dispatch(client: ClientId, call: &Call) -> Outcome {
    let mut card = card();
    let as_master = ensure(card.master == Some(client), Errno::EACCES);
    match call.number() {
        0x0d => call.with(|a: &mut drm::drm_set_client_cap| {
            let is_known = a.capability == u64::from(drm::DRM_CLIENT_CAP_UNIVERSAL_PLANES);
            ensure(is_known && a.value <= 1, Errno::EINVAL)?;
            card.client(client).map(|it| it.sees_all_planes = a.value == 1)
        }),
        // No token is ever handed out.
        0x11 => as_master.and(Err(Errno::EINVAL)),
        0x2d => call.with(|a: &mut drm::drm_prime_handle| {
            let file = card.dumb_buffer(client, a.handle)?.file().try_clone().map_err(errno_of)?;
            a.fd = file.into_raw_fd();
            Ok(())
        }),
        0xa0 | 0xa1 | 0xa6 | 0xa7 => card.describe(call),
        0xa2 => as_master.and_then(|()| call.with(|a| card.set_crtc(call, a))),
        0xaa | 0xac | 0xb5 | 0xb6 | 0xb9 => {
            planes::describe(call, card.client(client)?.sees_all_planes)
        }
        0xae => call.with(|a: &mut drm::drm_mode_fb_cmd| {
            ensure((a.bpp, a.depth) == (32, 24), Errno::EINVAL)?;
            a.fb_id =
                card.add_framebuffer(client, a.handle, (a.width, a.height), a.pitch, LINEAR)?;
            Ok(())
        }),
        0xaf => call.with(|id: &mut u32| {
            let is_own = card.framebuffers.get(id).is_some_and(|it| it.owner == client);
            ensure(is_own, Errno::ENOENT).map(|()| card.remove_framebuffer(*id))
        }),
        0xb0 => as_master.and_then(|()| call.with(|a| card.page_flip(client, a))),
        0xb2 => call.with(|a: &mut drm::drm_mode_create_dumb| {
            ensure(a.width > 0 && a.height > 0 && a.bpp == 32 && a.flags == 0, Errno::EINVAL)?;
            a.pitch = (a.width * 4).next_multiple_of(64);
            let memory = DmaBuf::new(Exporter::Display, u64::from(a.pitch) * u64::from(a.height))?;
            (a.size, a.handle) = (memory.size(), card.new_id());
            card.client(client)?.dumb_buffers.insert(a.handle, Arc::new(memory));
            Ok(())
        }),
        0xb4 => call.with(|a: &mut drm::drm_mode_destroy_dumb| {
            card.client(client)?.dumb_buffers.remove(&a.handle).map(drop).ok_or(Errno::EINVAL)
        }),
        0xb8 => call.with(|a: &mut drm::drm_mode_fb_cmd2| {
            let ([handle, 0, 0, 0], [pitch, 0, 0, 0], [0, 0, 0, 0], [modifier, 0, 0, 0], XRGB) =
                (a.handles, a.pitches, a.offsets, a.modifier, a.pixel_format)
            else {
                return Err(Errno::EINVAL);
            };
            ensure(a.flags == drm::DRM_MODE_FB_MODIFIERS || modifier == LINEAR, Errno::EINVAL)?;
            a.fb_id = card.add_framebuffer(client, handle, (a.width, a.height), pitch, modifier)?;
            Ok(())
        }),
        _ => Err(Errno::EINVAL),
    }
}

impl Card {
    fn describe(&self, call: &Call) -> Outcome {
        let when_lit = |id| if self.scanout.is_some() { id } else { 0 };
        match call.number() {
            0xa0 => call.with(|a: &mut drm::drm_mode_card_res| {
                call.fill(a.crtc_id_ptr, &mut a.count_crtcs, &CRTCS);
                call.fill(a.encoder_id_ptr, &mut a.count_encoders, &[ENCODER]);
                call.fill(a.connector_id_ptr, &mut a.count_connectors, &CONNECTORS);
                (a.count_fbs, a.max_width, a.max_height) = (0, MAX_SIDE, MAX_SIDE);
                Ok(())
            }),
            0xa1 => call.with(|a: &mut drm::drm_mode_crtc| {
                ensure(CRTCS.contains(&a.crtc_id), Errno::ENOENT)?;
                if let Some(scanout) = self.scanout.as_ref().filter(|_| a.crtc_id == CRTCS[1]) {
                    (a.fb_id, a.mode_valid, a.mode) = (scanout.framebuffer, 1, mode(scanout.mode));
                }
                Ok(())
            }),
            0xa6 => call.with(|a: &mut drm::drm_mode_get_encoder| {
                (a.crtc_id, a.possible_crtcs) = (when_lit(CRTCS[1]), 0b10);
                ensure(a.encoder_id == ENCODER, Errno::ENOENT)
            }),
            _ => call.with(|a: &mut drm::drm_mode_get_connector| {
                let is_plugged_in = a.connector_id == CONNECTORS[1] && monitor().is_some();
                let modes = Vec::from_iter((0..MODES.len()).filter(|_| is_plugged_in).map(mode));
                call.fill(a.modes_ptr, &mut a.count_modes, &modes);
                call.fill(a.encoders_ptr, &mut a.count_encoders, &[ENCODER]);
                a.connector_type = drm::DRM_MODE_CONNECTOR_HDMIA;
                a.connector_type_id = a.connector_id.wrapping_sub(CONNECTORS[0] - 1);
                (a.connection, a.count_props) = (2 - u32::from(is_plugged_in), 0);
                if is_plugged_in {
                    (a.encoder_id, a.mm_width, a.mm_height) = (when_lit(ENCODER), 80, 60);
                }
                ensure(CONNECTORS.contains(&a.connector_id), Errno::ENOENT)
            }),
        }
    }

    fn add_framebuffer(
        &mut self,
        owner: ClientId,
        handle: u32,
        size @ (width, height): (u32, u32),
        pitch: u32,
        modifier: u64,
    ) -> Result<u32, Errno> {
        let memory = self.dumb_buffer(owner, handle)?;
        ensure([width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)), Errno::EINVAL)?;
        let superblocks = u64::from(width.div_ceil(16)) * u64::from(height.div_ceil(16));
        let bytes = match modifier {
            LINEAR => u64::from(pitch) * u64::from(height),
            AFBC if Decoder::get() != Decoder::NoFramebuffer => {
                (16 * superblocks).next_multiple_of(64) + 1024 * superblocks
            }
            _ => return Err(Errno::EINVAL),
        };
        ensure(pitch / 4 >= width && bytes <= memory.size(), Errno::EINVAL)?;
        let id = self.new_id();
        self.framebuffers.insert(id, Framebuffer { owner, memory, size, pitch, modifier });
        Ok(id)
    }

    fn remove_framebuffer(&mut self, id: u32) {
        if self.flip == Some(id) || self.scanout.as_ref().is_some_and(|it| it.framebuffer == id) {
            (self.scanout, self.flip) = (None, None);
            send_to_monitor(&[0; 8]);
        }
        self.framebuffers.remove(&id);
    }

    fn set_crtc(&mut self, call: &Call, a: &mut drm::drm_mode_crtc) -> Outcome {
        let connectors = call.array::<u32>(a.set_connectors_ptr, a.count_connectors)?;
        ensure(a.crtc_id == CRTCS[1] && connectors == &CONNECTORS[1..], Errno::EINVAL)?;
        let known = (0..MODES.len()).find(|&index| a.mode_valid == 1 && mode(index) == a.mode);
        let mode = known.filter(|_| (a.x, a.y) == (0, 0)).ok_or(Errno::EINVAL)?;
        self.check_framebuffer(a.fb_id, mode)?;
        self.show(a.fb_id, mode);
        Ok(())
    }

    fn page_flip(&mut self, client: ClientId, a: &mut drm::drm_mode_crtc_page_flip) -> Outcome {
        ensure(a.crtc_id == CRTCS[1] && a.flags == drm::DRM_MODE_PAGE_FLIP_EVENT, Errno::EINVAL)?;
        let mode = self.scanout.as_ref().ok_or(Errno::EBUSY)?.mode;
        self.check_framebuffer(a.fb_id, mode)?;
        self.flip = Some(a.fb_id);
        // A `drm_event_vblank`, with neither a time nor a count.
        let [low, high] = [a.user_data as u32, (a.user_data >> 32) as u32];
        let event = [drm::DRM_EVENT_FLIP_COMPLETE, 32, low, high, 0, 0, 0, a.crtc_id];
        let refresh = move || {
            thread::sleep(Duration::from_secs(1) / MODES[mode].2);
            drop(monitor().map(|file| file.lock()));
            let mut card = card();
            if let Some(framebuffer) = card.flip.take() {
                card.show(framebuffer, mode);
            }
            // A client that has gone needs no event.
            let bytes = event.map(u32::to_ne_bytes);
            let _ = card.client(client).map(|it| it.events.write_all(bytes.as_flattened()));
        };
        thread::Builder::new().spawn(refresh).map(drop).map_err(errno_of)
    }

    /// Whether it can go on the screen now.
    fn check_framebuffer(&self, id: u32, mode: usize) -> Outcome {
        let size = self.framebuffers.get(&id).map(|it| it.size);
        let (width, height) =
            size.or((id == CONSOLE).then(|| size_of_mode(0))).ok_or(Errno::ENOENT)?;
        ensure(width >= size_of_mode(mode).0 && height >= size_of_mode(mode).1, Errno::ENOSPC)?;
        let is_linear = self.framebuffers.get(&id).is_none_or(|it| it.modifier == LINEAR);
        ensure(is_linear || Decoder::get() == Decoder::Works, Errno::EINVAL)?;
        ensure(self.flip.is_none(), Errno::EBUSY)
    }

    fn show(&mut self, framebuffer: u32, mode: usize) {
        // Whatever was drawn into the old one while it was on the screen has been seen.
        if let Some(Scanout { mode, framebuffer, picture: Some(picture) }) = &self.scanout {
            let latest = self.picture(*framebuffer, *mode);
            if latest != *picture {
                send_to_monitor(&latest);
            }
        }
        let picture = self.picture(framebuffer, mode);
        send_to_monitor(&picture);
        self.scanout = Some(Scanout { mode, framebuffer, picture: Some(picture) });
    }

    /// The console is black.
    fn picture(&self, framebuffer: u32, mode: usize) -> Vec<u8> {
        let (width, height) = size_of_mode(mode);
        let mut pixels = vec![0; (width * height * 4) as usize];
        if let Some(framebuffer) = self.framebuffers.get(&framebuffer) {
            let (rows, pitch) = framebuffer.rows();
            for (to, from) in pixels.chunks_mut(width as usize * 4).zip(rows.chunks(pitch)) {
                to.copy_from_slice(&from[..to.len()]);
            }
        }
        [&width.to_ne_bytes()[..], &height.to_ne_bytes(), &pixels].concat()
    }

    fn forget_closed_clients(&mut self) {
        self.clients.retain(|_, client| !matches!(client.events.read(&mut [0]), Ok(0)));
        self.master = self.master.filter(|id| self.clients.contains_key(id));
        let orphans =
            self.framebuffers.iter().filter(|(_, it)| !self.clients.contains_key(&it.owner));
        let orphans = Vec::from_iter(orphans.map(|(&id, _)| id));
        orphans.into_iter().for_each(|id| self.remove_framebuffer(id));
    }

    fn client(&mut self, id: ClientId) -> Result<&mut Client, Errno> {
        self.clients.get_mut(&id).ok_or(Errno::EBADF)
    }

    fn dumb_buffer(&mut self, client: ClientId, handle: u32) -> Result<Arc<DmaBuf>, Errno> {
        self.client(client)?.dumb_buffers.get(&handle).cloned().ok_or(Errno::ENOENT)
    }

    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }
}

fn send_to_monitor(picture: &[u8]) {
    if let Some(Err(error)) = monitor().map(|mut file| file.write_all(picture)) {
        log::error!("EMBLA_SIM_DISPLAY: {error}");
    }
}

fn size_of_mode(index: usize) -> (u32, u32) {
    (MODES[index].0.into(), MODES[index].1.into())
}

fn mode(index: usize) -> drm::drm_mode_modeinfo {
    let ((hdisplay, vdisplay, vrefresh), htotal, vtotal) = (MODES[index], 400, 250);
    drm::drm_mode_modeinfo {
        clock: u32::from(htotal) * u32::from(vtotal) * vrefresh / 1000,
        hdisplay,
        htotal,
        vdisplay,
        vtotal,
        vrefresh,
        type_: if index == 0 { drm::DRM_MODE_TYPE_PREFERRED } else { 0 },
        ..Default::default()
    }
}
