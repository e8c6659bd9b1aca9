//! A stand-in for an X server with DRI3 and Present, whose one window is flipped to.
//!
//! Sources: the core protocol, `dri3proto.txt` and `presentproto.txt`.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;

use x11rb::protocol::dri3::GetSupportedModifiersReply;
use x11rb::protocol::present::{CompleteMode, CompleteNotifyEvent, IdleNotifyEvent};
use x11rb::protocol::xproto::{
    Depth, Format, GetGeometryReply, GetWindowAttributesReply, QueryExtensionReply, Screen, Setup,
    Visualtype,
};
use x11rb::x11_utils::Serialize;

use super::stand_in::{Buffer, Protocol, Server, words};
use super::{LINEAR, SIZE};

pub(super) const WINDOW: u32 = 7;
const VISUAL: u32 = 9;
const DRI3: u8 = 140;
const PRESENT: u8 = 141;
const GENERIC_EVENT: u8 = 35;

#[derive(Clone, Copy, Default)]
pub(super) struct Offer {
    pub(super) extensions: &'static [&'static str],
    /// How many dma-bufs it takes before it refuses.
    pub(super) imports: usize,
    /// The window's modifiers and the screen's. Without them, DRI3 has version 1.0.
    pub(super) modifiers: Option<[&'static [u64]; 2]>,
    /// Modifiers that it lists, and then refuses.
    pub(super) refuses: &'static [u64],
}

#[derive(Default)]
pub(super) struct XServer {
    offer: Offer,
    is_connected: bool,
    sequence: u16,
    /// The extensions whose version has been asked for.
    negotiated: Vec<u8>,
    /// The memory of those pixmaps that are the server's own.
    own_pixmaps: HashMap<u32, File>,
    event_contexts: Vec<u32>,
    /// Of each pixmap's last presentation.
    serials: HashMap<u32, u32>,
    refreshes: u64,
}

impl XServer {
    pub(super) fn new(offer: Offer) -> Self {
        Self { offer, ..Self::default() }
    }

    fn obey(&mut self, bytes: &[u8], server: &mut Server) {
        let (width, height) = (SIZE.width as u16, SIZE.height as u16);
        let size = SIZE.height << 16 | SIZE.width;
        let ((major, minor), arguments) = ((bytes[0], bytes[1]), words(&bytes[4..]));
        assert!(
            major < DRI3 || minor == 0 || self.negotiated.contains(&major),
            "no version was agreed"
        );
        match (major, minor, &*arguments) {
            (3, _, [WINDOW]) => self
                .reply(GetWindowAttributesReply { visual: VISUAL, ..Default::default() }, server),
            (14, _, [WINDOW]) => self
                .reply(GetGeometryReply { depth: 24, width, height, ..Default::default() }, server),
            // GetInputFocus, by which libxcb waits for the server.
            (43, _, []) => self.reply(1_u8, server),
            (53, 24, &[pixmap, WINDOW, extent]) if extent == size => {
                self.own_pixmaps.insert(pixmap, new_pixmap(pixmap, server));
            }
            (54, _, [pixmap]) => assert!(server.buffers.remove(pixmap).is_some()),
            // CreateGC and FreeGC.
            (55, _, [_, WINDOW, ..]) | (60, _, [_]) => {}
            (72, 2, &[drawable, _, extent, at, _, ..]) if extent as u16 == width => {
                let window = (drawable == WINDOW).then(|| new_pixmap(WINDOW, server));
                let file = window.as_ref().unwrap_or_else(|| &self.own_pixmaps[&drawable]);
                file.write_all_at(&bytes[24..], u64::from((at >> 16) * SIZE.width * 4)).unwrap();
                if window.is_some() {
                    server.submit(WINDOW);
                    server.flip();
                    server.buffers.remove(&WINDOW);
                }
            }
            (98, _, &[length, ..]) => {
                let name = str::from_utf8(&bytes[8..][..length as u16 as usize]).unwrap();
                let major_opcode = if name == "DRI3" { DRI3 } else { PRESENT };
                let present = self.offer.extensions.contains(&name);
                self.reply(
                    QueryExtensionReply { present, major_opcode, ..Default::default() },
                    server,
                );
            }
            (DRI3 | PRESENT, 0, &[1, wanted]) => {
                self.negotiated.push(major);
                let newest = if major == DRI3 && self.offer.modifiers.is_some() { 2 } else { 0 };
                self.reply((1_u32, 0_u32, 1_u32, wanted.min(newest)), server);
            }
            (DRI3, 2, &[pixmap, WINDOW, length, extent, format]) if extent == size => {
                let stride = format & 0xffff;
                assert!(bytes[22..] == [24, 32] && length >= stride * SIZE.height);
                self.import(pixmap, stride, LINEAR, server);
            }
            (DRI3, 6, [WINDOW, _]) if bytes[8..10] == [24, 32] => {
                let lists = self.offer.modifiers.expect("DRI3 1.0 lists no modifiers");
                let [window_modifiers, screen_modifiers] = lists.map(Vec::from);
                let reply = GetSupportedModifiersReply {
                    window_modifiers,
                    screen_modifiers,
                    ..Default::default()
                };
                self.reply(reply, server);
            }
            // There is one buffer, without an offset.
            (DRI3, 7, &[pixmap, WINDOW, 1, extent, stride, 0, 0, 0, 0, 0, 0, 0, _, low, high]) => {
                let modifier = u64::from(high) << 32 | u64::from(low);
                assert!(extent == size && bytes[52..54] == [24, 32]);
                assert!(self.offer.modifiers.is_some_and(|[_, all]| all.contains(&modifier)));
                self.import(pixmap, stride, modifier, server);
            }
            // There are no regions, offsets, CRTC, fences, divisor or others to notify.
            (
                PRESENT,
                1,
                &[WINDOW, pixmap, serial, 0, 0, 0, 0, 0, 0, 0..=1, _, target, 0, 0, 0, 0, 0],
            ) => {
                assert!(u64::from(target) <= self.refreshes + 1, "a frame would miss a refresh");
                self.serials.insert(pixmap, serial);
                if let Some(skipped) = server.submit(pixmap) {
                    self.idle(skipped, server);
                    self.complete(skipped, CompleteMode::SKIP, server);
                }
            }
            (PRESENT, 3, &[context, WINDOW, 0]) => self.event_contexts.retain(|&it| it != context),
            (PRESENT, 3, &[context, WINDOW, 0b110]) => self.event_contexts.push(context),
            _ => panic!("request {major}.{minor} came with {arguments:?}"),
        }
    }

    fn import(&mut self, pixmap: u32, stride: u32, modifier: u64, server: &mut Server) {
        let shape = [SIZE.width, SIZE.height, stride];
        let buffer = Buffer::with_modifier(server.take_file(), shape, modifier);
        assert!(buffer.is_dma_buf());
        match self.offer.imports.checked_sub(1).filter(|_| !self.offer.refuses.contains(&modifier))
        {
            Some(left) => (self.offer.imports, _) = (left, server.buffers.insert(pixmap, buffer)),
            // BadAlloc.
            None => self.reply((0_u8, 11_u8), server),
        }
    }

    /// Fills in the sequence number and the length.
    fn reply<T: Serialize>(&self, reply: T, server: &mut Server) {
        let mut bytes = Vec::new();
        reply.serialize_into(&mut bytes);
        bytes.resize(bytes.len().max(32), 0);
        let more_words = (bytes.len() as u32 - 32) / 4;
        bytes[2..4].copy_from_slice(&self.sequence.to_ne_bytes());
        bytes[4..8].copy_from_slice(&more_words.to_ne_bytes());
        server.send(&bytes);
    }

    fn complete(&self, pixmap: u32, mode: CompleteMode, server: &mut Server) {
        let (response_type, extension, window) = (GENERIC_EVENT, PRESENT, WINDOW);
        let (serial, msc) = (self.serials[&pixmap], self.refreshes);
        for &event in &self.event_contexts {
            let notice = CompleteNotifyEvent {
                response_type,
                extension,
                event_type: 1,
                mode,
                event,
                window,
                serial,
                msc,
                ..Default::default()
            };
            self.reply(notice, server);
        }
    }

    fn idle(&self, pixmap: u32, server: &mut Server) {
        let (response_type, extension, window) = (GENERIC_EVENT, PRESENT, WINDOW);
        let serial = self.serials[&pixmap];
        for &event in &self.event_contexts {
            let notice = IdleNotifyEvent {
                response_type,
                extension,
                event_type: 2,
                event,
                window,
                serial,
                pixmap,
                ..Default::default()
            };
            self.reply(notice, server);
        }
    }
}

impl Protocol for XServer {
    fn request(&mut self, bytes: &[u8], server: &mut Server) -> Option<usize> {
        if !self.is_connected {
            bytes.get(..12)?;
            self.is_connected = true;
            server.send(&setup());
            return Some(12);
        }
        let length = 4 * (words(bytes.get(..4)?)[0] >> 16) as usize;
        let request = bytes.get(..length)?;
        self.sequence = self.sequence.wrapping_add(1);
        self.obey(request, server);
        Some(length)
    }

    fn refresh(&mut self, server: &mut Server) {
        self.refreshes += 1;
        if let Some((shown, replaced)) = server.flip() {
            replaced.inspect(|&old| self.idle(old, server));
            self.complete(shown, CompleteMode::FLIP, server);
        }
    }
}

fn new_pixmap(id: u32, server: &mut Server) -> File {
    let file = tempfile::tempfile().unwrap();
    file.set_len((SIZE.width * SIZE.height * 4).into()).unwrap();
    server.buffers.insert(
        id,
        Buffer::new(file.try_clone().unwrap(), [SIZE.width, SIZE.height, SIZE.width * 4]),
    );
    file
}

fn setup() -> Vec<u8> {
    let [red_mask, green_mask, blue_mask] = [0xff_0000, 0xff00, 0xff];
    let visuals = vec![Visualtype {
        visual_id: VISUAL,
        red_mask,
        green_mask,
        blue_mask,
        ..Default::default()
    }];
    let mut setup = Setup {
        status: 1,
        protocol_major_version: 11,
        resource_id_base: 0x20_0000,
        resource_id_mask: 0x1f_ffff,
        maximum_request_length: u16::MAX,
        pixmap_formats: vec![Format { depth: 24, bits_per_pixel: 32, scanline_pad: 32 }],
        roots: vec![Screen {
            allowed_depths: vec![Depth { depth: 24, visuals }],
            ..Default::default()
        }],
        ..Default::default()
    };
    setup.length = (setup.serialize().len() as u16 - 8) / 4;
    setup.serialize()
}
