//! What the stand-ins for an X server and a compositor share: a socket, and a screen that keeps
//! each buffer until the next has replaced it. A broken rule is a panic, which fails the test.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{IoSliceMut, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use embla_sim::scan_out_afbc;
use embla_tests::vk;
use memmap2::{Mmap, MmapOptions};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};

use super::{AFBC, AFBC_YTR, LINEAR, Monitor, frame_number};

/// Slow, so that frames would overtake one another if nothing held them back.
const REFRESH: Duration = Duration::from_millis(30);

pub(super) trait Protocol {
    /// Obeys the request that `bytes` starts with and gives its length, if all of it has come.
    fn request(&mut self, bytes: &[u8], server: &mut Server) -> Option<usize>;
    fn refresh(&mut self, server: &mut Server);
}

/// What the test sees and sets.
#[derive(Default)]
pub(super) struct Record {
    frames: Vec<u8>,
    is_paused: bool,
    /// How many frames came in the GPU's own buffers.
    pub(super) shared_frames: usize,
    /// Of the last frame.
    pub(super) modifier: u64,
    pub(super) live_buffers: usize,
    pub(super) commits: usize,
    pub(super) blends_alpha: bool,
    /// Of each commit. Empty for the whole frame.
    pub(super) damage: Vec<Vec<[u32; 4]>>,
}

pub(super) struct Buffer {
    file: File,
    memory: Mmap,
    size: vk::Extent2D,
    stride: u32,
    modifier: u64,
}

impl Buffer {
    pub(super) fn new(file: File, shape: [u32; 3]) -> Rc<Self> {
        Self::with_modifier(file, shape, LINEAR)
    }

    pub(super) fn with_modifier(
        file: File,
        [width, height, stride]: [u32; 3],
        modifier: u64,
    ) -> Rc<Self> {
        let length = nix::unistd::lseek(&file, 0, nix::unistd::Whence::SeekEnd).unwrap() as usize;
        assert!(width > 0 && height > 0 && stride >= 4 * width, "a buffer's size is wrong");
        assert!((stride * height) as usize <= length, "a buffer reaches past its file");
        let memory = unsafe { MmapOptions::new().len(length).map(&file) }.unwrap();
        let buffer = Self { file, memory, size: vk::Extent2D { width, height }, stride, modifier };
        // Mesa's Panfrost asks this of what it imports.
        assert!(
            !buffer.is_dma_buf() || stride.is_multiple_of(64),
            "a dma-buf's stride is {stride}"
        );
        // Mesa finds the number of superblocks in a row from it.
        assert!(!buffer.is_compressed() || stride == 4 * width.next_multiple_of(16), "{stride}");
        Rc::new(buffer)
    }

    pub(super) fn is_dma_buf(&self) -> bool {
        let name = fs::read_link(format!("/proc/self/fd/{}", self.file.as_raw_fd())).unwrap();
        name.to_string_lossy().contains("dmabuf")
    }

    fn is_compressed(&self) -> bool {
        [AFBC, AFBC_YTR].contains(&self.modifier)
    }

    fn frame(&self) -> u8 {
        // A real dma-buf may carry the fence of the GPU's writes.
        poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE).unwrap();
        if self.is_compressed() {
            let pixels =
                scan_out_afbc(&self.memory, self.modifier, self.size.width, self.size.height);
            return frame_number(self.size, &pixels.expect("a frame is not as its modifier says"));
        }
        let rows = self.memory.chunks(self.stride as usize).take(self.size.height as usize);
        let rows = Vec::from_iter(rows.map(|row| &row[..4 * self.size.width as usize]));
        frame_number(self.size, &rows.concat())
    }
}

/// A buffer that the client may not touch.
struct Held {
    id: u32,
    buffer: Rc<Buffer>,
    frame: u8,
}

impl Held {
    fn release(self) -> u32 {
        assert_eq!(self.buffer.frame(), self.frame, "a buffer was drawn into while in use");
        self.id
    }
}

pub(super) struct Server {
    socket: UnixStream,
    files: VecDeque<File>,
    pub(super) buffers: HashMap<u32, Rc<Buffer>>,
    next: Option<Held>,
    front: Option<Held>,
    record: Arc<Mutex<Record>>,
}

impl Server {
    pub(super) fn send(&mut self, bytes: &[u8]) {
        // The next read finds that the client has gone.
        let _ = self.socket.write_all(bytes);
    }

    pub(super) fn take_file(&mut self) -> File {
        self.files.pop_front().expect("a request came without its file")
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    /// Makes a buffer the next to be shown, and gives the one that now never will be.
    pub(super) fn submit(&mut self, id: u32) -> Option<u32> {
        let buffer = Rc::clone(&self.buffers[&id]);
        let mut held = self.next.iter().chain(&self.front);
        assert!(
            !held.any(|it| Rc::ptr_eq(&it.buffer, &buffer)),
            "a buffer came again while in use"
        );
        self.record().commits += 1;
        self.next.replace(Held { id, frame: buffer.frame(), buffer }).map(Held::release)
    }

    /// Shows the next buffer if there is one, and gives it with the one that it replaces.
    pub(super) fn flip(&mut self) -> Option<(u32, Option<u32>)> {
        let new = self.next.take()?;
        self.record().shared_frames += usize::from(new.buffer.is_dma_buf());
        self.record().modifier = new.buffer.modifier;
        self.record().frames.push(new.frame);
        Some((new.id, self.front.replace(new).map(Held::release)))
    }

    fn run(&mut self, mut protocol: impl Protocol) {
        self.socket.set_read_timeout(Some(REFRESH / 4)).unwrap();
        let (mut unread, mut last_refresh) = (Vec::new(), Instant::now());
        while self.receive(&mut unread) {
            while let Some(length) = protocol.request(&unread, self) {
                unread.drain(..length);
                self.record().live_buffers = self.buffers.len();
            }
            if last_refresh.elapsed() > REFRESH && !self.record().is_paused {
                last_refresh = Instant::now();
                protocol.refresh(self);
            }
        }
    }

    /// Says whether the connection is still open.
    fn receive(&mut self, unread: &mut Vec<u8>) -> bool {
        let (mut bytes, mut control) = ([0; 4096], nix::cmsg_space!([i32; 28]));
        let (mut slices, flags) = ([IoSliceMut::new(&mut bytes)], MsgFlags::MSG_CMSG_CLOEXEC);
        let message =
            match recvmsg::<()>(self.socket.as_raw_fd(), &mut slices, Some(&mut control), flags) {
                Ok(message) => message,
                Err(error) => return matches!(error, Errno::EAGAIN | Errno::EINTR),
            };
        for item in message.cmsgs().unwrap() {
            if let ControlMessageOwned::ScmRights(fds) = item {
                self.files.extend(fds.into_iter().map(|fd| unsafe { File::from_raw_fd(fd) }));
            }
        }
        let length = message.bytes;
        unread.extend(&bytes[..length]);
        length > 0
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

pub(super) struct StandIn {
    socket: UnixStream,
    record: Arc<Mutex<Record>>,
    thread: Option<JoinHandle<()>>,
}

impl StandIn {
    /// Also gives the client's end of the connection.
    pub(super) fn start<P: Protocol>(
        protocol: impl FnOnce() -> P + Send + 'static,
    ) -> (Self, UnixStream) {
        let ((socket, client), record) = (UnixStream::pair().unwrap(), Arc::default());
        let mut this =
            Self { socket: socket.try_clone().unwrap(), record: Arc::clone(&record), thread: None };
        this.thread = Some(thread::spawn(move || {
            let (files, buffers) = Default::default();
            Server { socket, files, buffers, next: None, front: None, record }.run(protocol());
        }));
        (this, client)
    }

    pub(super) fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    /// As if the server had crashed.
    pub(super) fn hang_up(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Monitor for StandIn {
    fn frames(&self) -> Vec<u8> {
        self.record().frames.clone()
    }

    fn paused(&self, body: impl FnOnce()) {
        self.record().is_paused = true;
        body();
        self.record().is_paused = false;
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.hang_up();
        let outcome = self.thread.take().unwrap().join();
        assert!(outcome.is_ok() || thread::panicking(), "the stand-in saw a rule broken");
    }
}

/// A request as 32-bit words.
pub(super) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)).collect()
}
