//! A stand-in for a Wayland compositor that takes dma-bufs.
//!
//! Sources: `wayland.xml` of Wayland 1.21, `linux-dmabuf-unstable-v1.xml` and
//! `presentation-time.xml`.

use std::collections::HashMap;
use std::fs::File;

use super::stand_in::{Buffer, Protocol, Server, words};

const XRGB: u32 = u32::from_le_bytes(*b"XR24");
const ARGB: u32 = u32::from_le_bytes(*b"AR24");
pub(super) const IMPLICIT: u64 = 0x00ff_ffff_ffff_ffff;
pub(super) const TILED: u64 = 0x0810_0000_0000_0001;

const PRESENTED: u32 = 1;
const DISCARDED: u32 = 2;

/// By name, from 1.
const GLOBALS: [(&str, u32); 4] =
    [("wl_compositor", 4), ("wl_shm", 1), ("zwp_linux_dmabuf_v1", 4), ("wp_presentation", 1)];

#[derive(Clone, Copy)]
pub(super) struct Offer {
    pub(super) modifiers: &'static [u64],
    /// How many dma-bufs it takes before it refuses.
    pub(super) imports: usize,
    /// Modifiers that it lists, and then refuses.
    pub(super) refuses: &'static [u64],
    /// It has `wp_presentation`.
    pub(super) gives_feedback: bool,
}

#[derive(Debug)]
enum Object {
    Display,
    Registry,
    Compositor,
    Surface,
    Callback,
    Shm,
    Pool(File),
    DmaBuf,
    /// The plane, its stride and its modifier, once added.
    Params(Option<(File, u32, u64)>),
    UsedParams,
    Presentation,
    Feedback,
    Buffer,
}

pub(super) struct Compositor {
    offer: Offer,
    objects: HashMap<u32, Object>,
    next_own_id: u32,
    attached: Option<u32>,
    /// Empty for the whole frame.
    damage: Option<Vec<[u32; 4]>>,
    requested_feedback: Vec<u32>,
    committed_feedback: Vec<u32>,
    requested_callbacks: Vec<u32>,
    committed_callbacks: Vec<u32>,
}

impl Compositor {
    pub(super) fn new(offer: Offer) -> Self {
        Self {
            offer,
            objects: HashMap::from([(1, Object::Display)]),
            next_own_id: 0xff00_0000,
            attached: None,
            damage: None,
            requested_feedback: Vec::new(),
            committed_feedback: Vec::new(),
            requested_callbacks: Vec::new(),
            committed_callbacks: Vec::new(),
        }
    }

    fn obey(&mut self, id: u32, opcode: u32, arguments: &[u32], server: &mut Server) {
        let object = self.objects.get_mut(&id).expect("a request came for no object");
        match (&mut *object, opcode, arguments) {
            (Object::Display, 0, &[callback]) => self.call_back(callback, server),
            (Object::Display, 1, &[registry]) => {
                self.add(registry, Object::Registry);
                for ((interface, version), name) in
                    GLOBALS.into_iter().zip(1..=3 + u32::from(self.offer.gives_feedback))
                {
                    let (text, length) = (
                        words(format!("{interface}\0\0\0\0").as_bytes()),
                        interface.len() as u32 + 1,
                    );
                    event(server, registry, 0, &[&[name, length], &*text, &[version]].concat());
                }
            }
            (Object::Registry, 0, &[name, .., version, new]) => {
                self.bind(name, version, new, server)
            }
            (Object::Compositor, 0, &[surface]) => self.add(surface, Object::Surface),
            (Object::Surface, 1, &[buffer, 0, 0]) => self.attached = Some(buffer),
            (Object::Surface, 2 | 9, &[0, 0, (0x4000..), (0x4000..)]) => {
                self.damage = Some(Vec::new())
            }
            (Object::Surface, 9, &[x, y, width, height]) => {
                self.damage.get_or_insert_default().push([x, y, width, height]);
            }
            (Object::Presentation, 1, &[_, feedback]) => {
                self.add(feedback, Object::Feedback);
                self.requested_feedback.push(feedback);
            }
            (Object::Surface, 3, &[callback]) => {
                self.add(callback, Object::Callback);
                self.requested_callbacks.push(callback);
            }
            (Object::Surface, 6, []) => {
                server
                    .record()
                    .damage
                    .push(self.damage.take().expect("a frame came without damage"));
                self.give_feedback(DISCARDED, &[], server);
                self.committed_feedback.append(&mut self.requested_feedback);
                self.committed_callbacks.append(&mut self.requested_callbacks);
                let skipped =
                    server.submit(self.attached.take().expect("a frame came without a buffer"));
                self.release(skipped, server);
            }
            (Object::Shm, 0, &[pool, size]) => {
                let file = server.take_file();
                assert!(u64::from(size) <= file.metadata().unwrap().len());
                self.add(pool, Object::Pool(file));
            }
            (Object::Pool(file), 0, &[buffer, 0, width, height, stride, format @ 0..=1]) => {
                server.buffers.insert(
                    buffer,
                    Buffer::new(file.try_clone().unwrap(), [width, height, stride]),
                );
                server.record().blends_alpha = format == 0;
                self.add(buffer, Object::Buffer);
            }
            (Object::DmaBuf, 1, &[params]) => self.add(params, Object::Params(None)),
            (Object::Params(plane @ None), 1, &[0, 0, stride, high, low]) => {
                let modifier = u64::from(high) << 32 | u64::from(low);
                assert!(
                    self.offer.modifiers.contains(&modifier) && modifier != TILED,
                    "{modifier:#x}"
                );
                *plane = Some((server.take_file(), stride, modifier));
            }
            (Object::Params(plane @ Some(_)), 2, &[width, height, format @ (XRGB | ARGB), 0]) => {
                let (file, stride, modifier) = plane.take().unwrap();
                *object = Object::UsedParams;
                let buffer = Buffer::with_modifier(file, [width, height, stride], modifier);
                assert!(buffer.is_dma_buf());
                let left = self.offer.imports.checked_sub(1);
                let Some(left) = left.filter(|_| !self.offer.refuses.contains(&modifier)) else {
                    return event(server, id, 1, &[]);
                };
                let new = self.next_own_id;
                (self.offer.imports, self.next_own_id) = (left, new + 1);
                server.buffers.insert(new, buffer);
                server.record().blends_alpha = format == ARGB;
                self.add(new, Object::Buffer);
                event(server, id, 0, &[new]);
            }
            (Object::Pool(_), 1, [])
            | (
                Object::Buffer
                | Object::DmaBuf
                | Object::Presentation
                | Object::Params(_)
                | Object::UsedParams,
                0,
                [],
            ) => {
                server.buffers.remove(&id);
                self.remove(id, server);
            }
            _ => panic!("request {opcode} of {object:?} came with {arguments:?}"),
        }
    }

    fn bind(&mut self, name: u32, version: u32, id: u32, server: &mut Server) {
        assert!((1..=GLOBALS[name as usize - 1].1).contains(&version));
        self.add(
            id,
            [Object::Compositor, Object::Shm, Object::DmaBuf, Object::Presentation]
                .into_iter()
                .nth(name as usize - 1)
                .unwrap(),
        );
        // Only this version lists modifiers unasked.
        if (name, version) == (3, 3) {
            for (format, &modifier) in
                self.offer.modifiers.iter().flat_map(|it| [(XRGB, it), (ARGB, it)])
            {
                event(server, id, 1, &[format, (modifier >> 32) as u32, modifier as u32]);
            }
        }
    }

    fn add(&mut self, id: u32, object: Object) {
        assert!(self.objects.insert(id, object).is_none(), "an id was used twice");
    }

    fn remove(&mut self, id: u32, server: &mut Server) {
        self.objects.remove(&id);
        if id < 0xff00_0000 {
            event(server, 1, 1, &[id]);
        }
    }

    fn call_back(&mut self, callback: u32, server: &mut Server) {
        event(server, callback, 0, &[0]);
        self.remove(callback, server);
    }

    fn give_feedback(&mut self, opcode: u32, arguments: &[u32], server: &mut Server) {
        for feedback in std::mem::take(&mut self.committed_feedback) {
            event(server, feedback, opcode, arguments);
            self.remove(feedback, server);
        }
    }

    fn release(&self, buffer: Option<u32>, server: &mut Server) {
        if let Some(buffer) = buffer.filter(|id| server.buffers.contains_key(id)) {
            event(server, buffer, 0, &[]);
        }
    }
}

impl Protocol for Compositor {
    fn request(&mut self, bytes: &[u8], server: &mut Server) -> Option<usize> {
        let header = words(bytes.get(..8)?);
        let length = (header[1] >> 16) as usize;
        self.obey(header[0], header[1] & 0xffff, &words(bytes.get(8..length)?), server);
        Some(length)
    }

    fn refresh(&mut self, server: &mut Server) {
        let replaced = server.flip().and_then(|(_, old)| old);
        self.release(replaced, server);
        self.give_feedback(PRESENTED, &[0; 7], server);
        for callback in std::mem::take(&mut self.committed_callbacks) {
            self.call_back(callback, server);
        }
    }
}

fn event(server: &mut Server, object: u32, opcode: u32, arguments: &[u32]) {
    let header = [object, (8 + 4 * arguments.len() as u32) << 16 | opcode];
    server.send(bytemuck::cast_slice(&[&header, arguments].concat()));
}
