//! The libc functions that we stand in for.
//!
//! Each has the contract of its C namesake, which is what makes its pointer use sound. `open` and
//! `ioctl` are variadic in C; on Linux's x86 and Arm ABIs, an integer or pointer travels the same
//! way to a fixed parameter.

use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::fs::File;
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use embla_winsys::Errno;
use libc::{DIR, FILE, dirent64, mode_t, off64_t, ssize_t, stat64 as Status};

use crate::ioctl::{Call, dispatch, ensure};
use crate::{card, fdinfo, fences, node, paths};

/// Exports each function, also under a second name if one follows its type, and makes libc's own
/// callable as `real::NAME`.
macro_rules! hooks {
    ($(fn $name:ident $parameters:tt -> $result:ty $(, $alias:ident)? $body:block)*) => {
        mod real {
            use super::*;
            $(hooks!(@real $name $parameters -> $result);)*
        }
        $(
            hooks!(@export $name $parameters -> $result $body);
            $(hooks!(@alias $alias $name $parameters -> $result);)?
        )*
    };
    (@real $name:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        pub(super) unsafe fn $name($($arg: $type),*) -> $result {
            type Function = unsafe extern "C" fn($($type),*) -> $result;
            static NEXT: OnceLock<Function> = OnceLock::new();
            let name = concat!(stringify!($name), "\0");
            // SAFETY: libc defines the symbol with this type, and the caller keeps its contract.
            unsafe {
                let find = || libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
                NEXT.get_or_init(|| mem::transmute::<*mut c_void, Function>(find()))($($arg),*)
            }
        }
    };
    (@export $name:ident ($($arg:ident: $type:ty),*) -> $result:ty $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the caller keeps the contract of the C function.
            unsafe { $body }
        }
    };
    // Only where the plain and the large-file forms share their types.
    (@alias $alias:ident $name:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        #[cfg(target_pointer_width = "64")]
        hooks!(@export $alias ($($arg: $type),*) -> $result { $name($($arg),*) });
    };
}

hooks! {
    fn open64(path: *const c_char, flags: c_int, mode: mode_t) -> c_int, open {
        if is(path, paths::NODE) {
            return guard(|| node::open(flags));
        }
        if is(path, paths::CARD) && card::exists() {
            return guard(|| card::open(flags));
        }
        let file = real::open64(path, flags, mode);
        match (file >= 0).then(|| fdinfo::exporter(CStr::from_ptr(path))).flatten() {
            Some(exporter) => guard(|| fdinfo::extended(File::from_raw_fd(file), exporter)),
            None => file,
        }
    }

    fn ioctl(fd: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
        let call = Call::new(request, argument);
        let status = call.is_for_drm().then(|| status_of(fd)).flatten();
        if let Some(model) = status.as_ref().and_then(node::find) {
            return guard(|| dispatch(&model, &call).map(|()| 0));
        }
        if let Some(status) = status.filter(card::is_open_card) {
            return guard(|| card::dispatch(status.st_ino, &call).map(|()| 0));
        }
        match fences::dispatch(fd, &call) {
            Some(outcome) => guard(|| outcome.map(|()| 0)),
            None => real::ioctl(fd, request, argument),
        }
    }

    fn mmap64(
        address: *mut c_void,
        length: usize,
        access: c_int,
        flags: c_int,
        fd: c_int,
        offset: off64_t
    ) -> *mut c_void, mmap {
        let is_file = flags & libc::MAP_ANONYMOUS == 0;
        let model = is_file.then(|| node::find(&status_of(fd)?)).flatten();
        // The model maps its own descriptor while it holds its lock.
        let Some(model) = model.filter(|model| model.file().as_raw_fd() != fd) else {
            return real::mmap64(address, length, access, flags, fd, offset);
        };
        // `drm_gem_shmem_mmap` refuses a private mapping.
        let shared = ensure(flags & libc::MAP_SHARED != 0, Errno::EINVAL);
        match shared.and_then(|()| model.find_mapping(offset.cast_unsigned(), length as u64)) {
            Ok(Some(dma_buf)) => {
                real::mmap64(address, length, access, flags, dma_buf.file().as_raw_fd(), 0)
            }
            Ok(None) => real::mmap64(address, length, access, flags, fd, offset),
            Err(error) => {
                error.set();
                libc::MAP_FAILED
            }
        }
    }

    fn stat64(path: *const c_char, status: *mut Status) -> c_int, stat {
        let is_node = is(path, paths::NODE);
        let is_ours = is_node || is(path, paths::NODE_FOLDER) || is(path, paths::DRM_FOLDER);
        let result = real::stat64(if is_ours { ANY_FOLDER.as_ptr() } else { path }, status);
        if result == 0 && is_node {
            paths::show_as_node(&mut *status);
        }
        result
    }

    fn fstat64(fd: c_int, status: *mut Status) -> c_int, fstat {
        let result = real::fstat64(fd, status);
        if result == 0 && node::find(&*status).is_some() {
            paths::show_as_node(&mut *status);
        }
        result
    }

    fn access(path: *const c_char, mode: c_int) -> c_int {
        permission(path, mode).unwrap_or_else(|| real::access(path, mode))
    }

    fn eaccess(path: *const c_char, mode: c_int) -> c_int {
        permission(path, mode).unwrap_or_else(|| real::eaccess(path, mode))
    }

    fn euidaccess(path: *const c_char, mode: c_int) -> c_int {
        permission(path, mode).unwrap_or_else(|| real::euidaccess(path, mode))
    }

    fn faccessat(folder: c_int, path: *const c_char, mode: c_int, flags: c_int) -> c_int {
        permission(path, mode).unwrap_or_else(|| real::faccessat(folder, path, mode, flags))
    }

    fn readlink(path: *const c_char, buffer: *mut c_char, room: usize) -> ssize_t {
        if !is(path, paths::SUBSYSTEM_LINK) {
            return real::readlink(path, buffer, room);
        }
        let length = paths::SUBSYSTEM.count_bytes().min(room);
        buffer.copy_from(paths::SUBSYSTEM.as_ptr(), length);
        length.cast_signed()
    }

    fn fopen64(path: *const c_char, mode: *const c_char) -> *mut FILE, fopen {
        match (!path.is_null()).then(|| paths::contents(CStr::from_ptr(path))).flatten() {
            Some(text) => libc::fmemopen(text.as_ptr() as _, text.count_bytes(), c"r".as_ptr()),
            None => real::fopen64(path, mode),
        }
    }

    fn opendir(path: *const c_char) -> *mut DIR {
        if !is(path, paths::NODE_FOLDER) {
            return real::opendir(path);
        }
        let stream = real::opendir(ANY_FOLDER.as_ptr());
        if !stream.is_null() {
            listings().push(Listing::new(stream));
        }
        stream
    }

    fn readdir64(stream: *mut DIR) -> *mut dirent64, readdir {
        let entry = listings().iter_mut().find(|l| l.stream == stream.addr()).map(Listing::next);
        entry.unwrap_or_else(|| real::readdir64(stream))
    }

    fn closedir(stream: *mut DIR) -> c_int {
        listings().retain(|listing| listing.stream != stream.addr());
        real::closedir(stream)
    }
}

/// Gives our folders a real status and a real stream.
const ANY_FOLDER: &CStr = c"/";

/// # Safety
///
/// `path` must be null or a C string.
unsafe fn is(path: *const c_char, ours: &CStr) -> bool {
    // SAFETY: the caller's promise.
    !path.is_null() && unsafe { CStr::from_ptr(path) } == ours
}

/// What `access` gives for a path, if we stand in for it.
///
/// # Safety
///
/// `path` must be null or a C string.
unsafe fn permission(path: *const c_char, mode: c_int) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let allowed = paths::permissions(path).filter(|_| path != paths::CARD || card::exists())?;
    Some(guard(|| {
        ensure(mode & !(libc::R_OK | libc::W_OK | libc::X_OK) == 0, Errno::EINVAL)?;
        ensure(mode & !allowed == 0, Errno::EACCES).map(|()| 0)
    }))
}

fn status_of(fd: c_int) -> Option<Status> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: a call that succeeds fills the status.
    unsafe { (real::fstat64(fd, status.as_mut_ptr()) == 0).then(|| status.assume_init()) }
}

/// Reports in C's way. A bug of ours fails one call instead of aborting the program.
fn guard(body: impl FnOnce() -> Result<c_int, Errno>) -> c_int {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Errno::EIO)).unwrap_or_else(|error| {
        error.set();
        -1
    })
}

/// An open stream on the node's folder.
struct Listing {
    stream: usize,
    entries: Vec<dirent64>,
    read: usize,
}

impl Listing {
    fn new(stream: *mut DIR) -> Self {
        let entry = |name: &CStr| {
            let mut d_name = [0; 256];
            for (slot, byte) in d_name.iter_mut().zip(name.to_bytes()) {
                *slot = *byte as c_char;
            }
            let d_reclen = size_of::<dirent64>() as u16;
            dirent64 { d_ino: 1, d_off: 1, d_reclen, d_type: libc::DT_CHR, d_name }
        };
        let names = [Some(paths::NODE_NAME), card::exists().then_some(paths::CARD_NAME)];
        Self {
            stream: stream.addr(),
            entries: names.into_iter().flatten().map(entry).collect(),
            read: 0,
        }
    }

    fn next(&mut self) -> *mut dirent64 {
        self.read += 1;
        self.entries.get_mut(self.read - 1).map_or(ptr::null_mut(), ptr::from_mut)
    }
}

fn listings() -> MutexGuard<'static, Vec<Listing>> {
    static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());
    LISTINGS.lock().unwrap_or_else(PoisonError::into_inner)
}
