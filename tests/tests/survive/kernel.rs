//! Stands between the driver and the shim, to count what the kernel holds and to refuse requests.
//!
//! A program's own `ioctl` comes before any library's.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

/// The numbers of DRM's and Panfrost's ioctls.
const GEM_CLOSE: u8 = 0x09;
const SUBMIT: u8 = 0x40;
const CREATE_BO: u8 = 0x42;
const MMAP_BO: u8 = 0x43;
const SYNCOBJ_CREATE: u8 = 0xbf;
const SYNCOBJ_DESTROY: u8 = 0xc0;
const SYNCOBJ_WAIT: u8 = 0xc3;
const SYNC_IOC_FILE_INFO: u32 = 0xc038_3e04;

#[derive(Default)]
struct State {
    /// The sizes of buffers, by descriptor and handle.
    buffers: BTreeMap<(c_int, u32), u32>,
    peak_bytes: u64,
    syncobjs: usize,
    /// Counts the requests that take memory.
    requests: u32,
    refused: Range<u32>,
    interrupting: bool,
    hiding_faults: bool,
    calls: u64,
    failing_waits: bool,
    submits: Vec<Submit>,
}

impl State {
    fn bytes(&self) -> u64 {
        self.buffers.values().copied().map(u64::from).sum()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Submit {
    pub(crate) is_fragment: bool,
    pub(crate) buffers: Vec<u32>,
}

fn with<T>(action: impl FnOnce(&mut State) -> T) -> T {
    static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
    action(&mut STATE.lock().unwrap())
}

/// Answers `ENOMEM` to these requests for memory, counted from now.
pub(crate) fn refuse(requests: Range<u32>) {
    with(|state| (state.requests, state.refused) = (0, requests));
}

/// The requests since [`refuse`].
pub(crate) fn requests() -> u32 {
    with(|state| state.requests)
}

/// Answers `EINTR` to every third call.
pub(crate) fn interrupt() {
    with(|state| state.interrupting = true);
}

/// Has the fence of a chain that faulted say that it succeeded, as in Linux 6.1.
pub(crate) fn hide_faults() {
    with(|state| state.hiding_faults = true);
}

/// Answers `EINVAL` to every wait for a sync object.
pub(crate) fn fail_waits() {
    with(|state| state.failing_waits = true);
}

/// The submits since the last call, of which only the first hundred are kept.
pub(crate) fn take_submits() -> Vec<Submit> {
    with(|state| std::mem::take(&mut state.submits))
}

/// Buffers and sync objects.
pub(crate) fn objects() -> usize {
    with(|state| state.buffers.len() + state.syncobjs)
}

pub(crate) fn bytes() -> u64 {
    with(|state| state.bytes())
}

pub(crate) fn peak_bytes() -> u64 {
    with(|state| state.peak_bytes)
}

fn refusal(state: &mut State, number: u8) -> Option<c_int> {
    state.calls += 1;
    if state.interrupting && state.calls.is_multiple_of(3) {
        return Some(libc::EINTR);
    }
    if state.failing_waits && number == SYNCOBJ_WAIT {
        return Some(libc::EINVAL);
    }
    if !matches!(number, SUBMIT | CREATE_BO | MMAP_BO | SYNCOBJ_CREATE) {
        return None;
    }
    state.requests += 1;
    state.refused.contains(&(state.requests - 1)).then_some(libc::ENOMEM)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    type Ioctl = unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int;
    static NEXT: LazyLock<Ioctl> = LazyLock::new(|| unsafe {
        std::mem::transmute::<*mut c_void, Ioctl>(libc::dlsym(libc::RTLD_NEXT, c"ioctl".as_ptr()))
    });
    let [number, kind] = (request as u16).to_le_bytes();
    if kind != b'd' {
        let result = unsafe { NEXT(fd, request, argument) };
        if request as u32 == SYNC_IOC_FILE_INFO && with(|state| state.hiding_faults) {
            let status = unsafe { &mut *argument.cast::<c_int>().add(8) };
            *status = if *status == -libc::EINVAL { 1 } else { *status };
        }
        return result;
    }
    if let Some(error) = with(|state| refusal(state, number)) {
        unsafe { libc::__errno_location().write(error) };
        return -1;
    }
    let word = |nth| unsafe { argument.cast::<u32>().add(nth).read() };
    // Before the call, after which another thread may be given the same handle.
    if number == GEM_CLOSE {
        with(|state| state.buffers.remove(&(fd, word(0))));
    }
    let result = unsafe { NEXT(fd, request, argument) };
    match (result, number) {
        (0, CREATE_BO) => with(|state| {
            state.buffers.insert((fd, word(2)), word(0));
            state.peak_bytes = state.peak_bytes.max(state.bytes());
        }),
        (0, SUBMIT) if with(|state| state.submits.len() < 100) => {
            let list = unsafe { argument.cast::<u64>().add(3).read() } as *const u32;
            let buffers =
                (0..word(8) as usize).map(|nth| unsafe { list.add(nth).read() }).collect();
            with(|state| state.submits.push(Submit { is_fragment: word(9) & 1 != 0, buffers }));
        }
        (0, SYNCOBJ_CREATE) => with(|state| state.syncobjs += 1),
        (0, SYNCOBJ_DESTROY) => with(|state| state.syncobjs -= 1),
        _ => {}
    }
    result
}
