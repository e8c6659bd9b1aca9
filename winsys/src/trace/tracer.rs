//! A [`Kernel`] that passes every call on, and writes a trace of the chains.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, process};

use memmap2::MmapRaw;
use nix::unistd::{Whence, lseek64};

use super::format::{Record, write_start};
use super::image::Image;
use crate::Mapping;
use crate::kernel::{
    BoFlags, BoHandle, BoInfo, CacheSync, Deadline, Errno, FenceInfo, FenceStatus, Kernel, NewBo,
    Nodes, Param, Submit, SyncHandle, Time, Version, WaitFlags,
};
use crate::syncobj::Syncobj;

const DEFAULT_CAP_MIB: u64 = 256;

/// Runs one chain at a time, and compares all of the GPU's memory before and after.
pub struct Tracer {
    kernel: Arc<dyn Kernel>,
    /// Gone once the trace has ended.
    trace: Mutex<Option<Trace>>,
}

struct Trace {
    path: PathBuf,
    file: BufWriter<File>,
    /// The bytes that the cap leaves.
    room: u64,
    buffers: HashMap<BoHandle, Buffer>,
    /// The addresses of buffers that the file has and that have since been closed.
    freed: Vec<u64>,
}

struct Buffer {
    address: u64,
    size: u32,
    flags: BoFlags,
    /// What the file says that it holds. `None` until a chain has seen the buffer.
    told: Option<Image>,
}

impl Tracer {
    /// Starts a new file in `EMBLA_TRACE_FOLDER`, of at most `EMBLA_TRACE_MIB`.
    pub fn new(kernel: Arc<dyn Kernel>) -> io::Result<Self> {
        let (room, (path, file)) = (cap()?, create_file()?);
        let mut trace = Trace { path, file, room, buffers: HashMap::new(), freed: Vec::new() };
        write_start(&mut trace.file)?;
        let [product_id, revision, core_mask] =
            [Param::PRODUCT_ID, Param::REVISION, Param::CORE_MASK].map(|it| kernel.param(it));
        trace.save(vec![Record::Gpu {
            product_id: product_id?,
            revision: revision?,
            core_mask: core_mask?,
            driver: env!("CARGO_PKG_VERSION").into(),
        }])?;
        tell(format_args!(
            "tracing to {}, which will hold the program's images, buffers and shaders: share it \
             only if you would share those",
            trace.path.display()
        ));
        Ok(Self { kernel, trace: Mutex::new(Some(trace)) })
    }

    fn trace(&self) -> MutexGuard<'_, Option<Trace>> {
        self.trace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, NewBo { handle, address }: NewBo, size: u32, flags: BoFlags) {
        if let Some(trace) = &mut *self.trace() {
            trace.buffers.entry(handle).or_insert(Buffer { address, size, flags, told: None });
        }
    }

    /// Saves the changes to memory, then `last`. The program goes on if the trace cannot.
    fn step(&self, slot: &mut Option<Trace>, last: Record) {
        let Some(trace) = slot else { return };
        let saved = trace.changes(&*self.kernel).and_then(|mut records| {
            records.push(last);
            trace.save(records)
        });
        if let Err(error) = saved {
            tell(format_args!("{} ends here: {error}", trace.path.display()));
            *slot = None;
        }
    }
}

/// Whoever asked for a trace must learn these things, whatever the log's level.
fn tell(message: std::fmt::Arguments<'_>) {
    // A failure has nowhere to go.
    let _ = writeln!(io::stderr(), "embla: {message}");
}

fn cap() -> io::Result<u64> {
    let Some(text) = env::var_os("EMBLA_TRACE_MIB").filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_CAP_MIB << 20);
    };
    let mebibytes = text.to_string_lossy().parse::<std::num::NonZeroU32>();
    let wrong = |_| io::Error::other(format!("EMBLA_TRACE_MIB={text:?} is no count above zero"));
    Ok(u64::from(mebibytes.map_err(wrong)?.get()) << 20)
}

/// Never replaces a file, and lets no other user read it.
fn create_file() -> io::Result<(PathBuf, BufWriter<File>)> {
    let folder = PathBuf::from(env::var_os("EMBLA_TRACE_FOLDER").unwrap_or_default());
    let mut number = 0_u64;
    loop {
        let path = folder.join(format!("embla-{}-{number}.trace", process::id()));
        match File::options().write(true).create_new(true).mode(0o600).open(&path) {
            Ok(file) => return Ok((path, BufWriter::new(file))),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => {
                let path = path.display();
                let message = format!("cannot write {path} (see EMBLA_TRACE_FOLDER): {error}");
                return Err(io::Error::other(message));
            }
        }
    }
}

impl Trace {
    /// Stops early once they cannot fit.
    fn changes(&mut self, kernel: &dyn Kernel) -> io::Result<Vec<Record>> {
        let mut records: Vec<_> =
            self.freed.drain(..).map(|address| Record::Free { address }).collect();
        let mut buffers: Vec<_> = self.buffers.iter_mut().collect();
        buffers.sort_by_key(|(_, buffer)| buffer.address);
        let mut bytes_so_far = 0;
        for (&handle, &mut Buffer { address, size, flags, ref mut told }) in buffers {
            let told = told.get_or_insert_with(|| {
                records.push(Record::Create { address, size, flags });
                Image::default()
            });
            if flags == BoFlags::HEAP {
                continue;
            }
            // Mapped for the moment only, since a 32-bit process has few addresses to spare.
            let mapping = Mapping::new(kernel.map_bo(handle, size)?);
            let fits = |(_, bytes): &(usize, Vec<u8>)| {
                let had_room = bytes_so_far <= self.room;
                bytes_so_far += bytes.len() as u64;
                had_room
            };
            let runs: Vec<_> = told.changes(&mapping, size as usize).take_while(fits).collect();
            for (offset, bytes) in runs {
                told.write(offset, &bytes);
                records.push(Record::Write { address: address + offset as u64, bytes });
            }
        }
        Ok(records)
    }

    /// Saves all the records or none, and waits for the disk: the next chain may freeze the board.
    fn save(&mut self, records: Vec<Record>) -> io::Result<()> {
        let room = self.room.checked_sub(records.iter().map(Record::size).sum());
        // The signature, and the record that says that the trace is full.
        let room = room.filter(|&room| room >= 2 * Record::Full.size());
        for record in if room.is_some() { records } else { vec![Record::Full] } {
            record.write(&mut self.file)?;
        }
        self.file.flush()?;
        self.file.get_ref().sync_data()?;
        self.room = room.ok_or(io::Error::other("it has reached its cap (see EMBLA_TRACE_MIB)"))?;
        Ok(())
    }
}

/// Passes calls on unchanged.
macro_rules! forward {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $result {
            self.kernel.$name($($argument),*)
        }
    )*};
}

impl Kernel for Tracer {
    fn create_bo(&self, size: u32, flags: BoFlags) -> Result<NewBo, Errno> {
        // Only a write-combined mapping shows what the GPU sees. Flushing one does no harm.
        let flags = if flags == BoFlags::CACHED { BoFlags::NOEXEC } else { flags };
        self.kernel.create_bo(size, flags).inspect(|&bo| self.add(bo, size, flags))
    }

    fn import_bo(&self, dma_buf: BorrowedFd<'_>) -> Result<BoHandle, Errno> {
        let handle = self.kernel.import_bo(dma_buf)?;
        let size = lseek64(dma_buf, 0, Whence::SeekEnd).map(u32::try_from);
        if let (Ok(Ok(size)), Ok(address)) = (size, self.kernel.bo_address(handle)) {
            self.add(NewBo { handle, address }, size, BoFlags::NOEXEC);
        }
        Ok(handle)
    }

    fn close_bo(&self, bo: BoHandle) -> Result<(), Errno> {
        if let Some(trace) = &mut *self.trace() {
            let told = trace.buffers.remove(&bo).filter(|buffer| buffer.told.is_some());
            trace.freed.extend(told.map(|buffer| buffer.address));
        }
        self.kernel.close_bo(bo)
    }

    fn submit(&self, submit: &Submit<'_>) -> Result<Time, Errno> {
        let mut trace = self.trace();
        if trace.is_none() {
            return self.kernel.submit(submit);
        }
        // Another device may still be writing what this chain reads.
        if !submit.waits.is_empty() {
            let all = WaitFlags { all: true, for_submit: false };
            self.kernel.wait_syncobjs(submit.waits, Deadline::NEVER, all)?;
        }
        let spare = Syncobj::new(&self.kernel)?;
        let fence = submit.signal.unwrap_or(spare.handle());
        let Submit { first_job, requirements, .. } = *submit;
        let seed = self.kernel.param(Param::MODEL_SEED).unwrap_or_default();
        self.step(&mut trace, Record::Submit { first_job, requirements, seed });
        let submitted = self.kernel.submit(&Submit { signal: Some(fence), ..*submit });
        let status = submitted
            .and_then(|_| self.kernel.wait_syncobjs(&[fence], Deadline::NEVER, Default::default()))
            .and_then(|_| self.kernel.fence_info(fence))
            .map_or_else(FenceStatus::Failed, |info| info.status);
        self.step(&mut trace, Record::End(status));
        submitted
    }

    forward! {
        fn version() -> Result<Version, Errno>;
        fn nodes() -> Nodes;
        fn now() -> Time;
        fn param(param: Param) -> Result<u64, Errno>;
        fn bo_address(bo: BoHandle) -> Result<u64, Errno>;
        fn map_bo(bo: BoHandle, size: u32) -> Result<MmapRaw, Errno>;
        fn bo_info(bo: BoHandle) -> Result<BoInfo, Errno>;
        fn sync_bos(ranges: &[CacheSync]) -> Result<(), Errno>;
        fn wait_bo(bo: BoHandle, deadline: Deadline) -> Result<(), Errno>;
        fn set_purgeable(bo: BoHandle, purgeable: bool) -> Result<bool, Errno>;
        fn export_bo(bo: BoHandle) -> Result<OwnedFd, Errno>;
        fn create_syncobj(signalled: bool) -> Result<SyncHandle, Errno>;
        fn destroy_syncobj(syncobj: SyncHandle) -> Result<(), Errno>;
        fn wait_syncobjs(all: &[SyncHandle], end: Deadline, how: WaitFlags) -> Result<usize, Errno>;
        fn reset_syncobjs(syncobjs: &[SyncHandle]) -> Result<(), Errno>;
        fn signal_syncobjs(syncobjs: &[SyncHandle]) -> Result<(), Errno>;
        fn fence_info(syncobj: SyncHandle) -> Result<FenceInfo, Errno>;
        fn export_syncobj(syncobj: SyncHandle) -> Result<OwnedFd, Errno>;
        fn import_syncobj(file: BorrowedFd<'_>) -> Result<SyncHandle, Errno>;
        fn export_sync_file(syncobj: SyncHandle) -> Result<OwnedFd, Errno>;
        fn import_sync_file(syncobj: SyncHandle, file: BorrowedFd<'_>) -> Result<(), Errno>;
    }
}
