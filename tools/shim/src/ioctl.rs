//! Turns the node's ioctls into calls of [`Kernel`].
//!
//! Source: Linux 6.12, `drivers/gpu/drm/{drm_ioctl,drm_syncobj}.c` and `panfrost/panfrost_drv.c`;
//! Linux 7.2 for interfaces after 1.2.

use std::ffi::{CStr, c_char, c_ulong, c_void};
use std::os::fd::{BorrowedFd, IntoRawFd, RawFd};
use std::{ptr, slice};

use drm_ffi as drm;
use embla_sim::Model;
use embla_winsys::uapi;
use embla_winsys::{
    BoFlags, BoHandle, BoInfo, Deadline, Errno, Kernel, Param, Requirements, Submit, SyncHandle,
    WaitFlags,
};

/// An ioctl as the program made it.
pub(crate) struct Call {
    request: c_ulong,
    argument: *mut u8,
}

impl Call {
    /// # Safety
    ///
    /// The argument, and every pointer in it, must be valid for what that request does.
    pub(crate) unsafe fn new(request: c_ulong, argument: *mut c_void) -> Self {
        Self { request, argument: argument.cast() }
    }

    pub(crate) fn is_for_drm(&self) -> bool {
        (self.request >> 8) as u8 == b'd'
    }

    pub(crate) fn is<T: uapi::Ioctl>(&self) -> bool {
        self.request == T::REQUEST
    }

    pub(crate) fn number(&self) -> u8 {
        self.request as u8
    }

    /// Runs `handler` on a copy of the argument. As in the kernel, the request's size need not be
    /// ours: what is missing reads as zero.
    pub(crate) fn with<T: Default>(&self, handler: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        const COPY_OUT: c_ulong = 1 << 31;
        let size = size_of::<T>().min((self.request >> 16) as usize & 0x3fff);
        ensure(size == 0 || !self.argument.is_null(), Errno::EFAULT)?;
        let mut copy = T::default();
        // SAFETY: the argument has `size` bytes, and any bits are a valid C struct.
        unsafe { self.argument.copy_to((&raw mut copy).cast(), size) };
        let outcome = handler(&mut copy);
        if self.request & COPY_OUT != 0 {
            // SAFETY: a request with this direction has a writable argument.
            unsafe { self.argument.copy_from((&raw const copy).cast(), size) };
        }
        outcome
    }

    /// An array of plain numbers that the argument points to.
    pub(crate) fn array<T>(&self, address: u64, count: u32) -> Result<&[T], Errno> {
        if count == 0 {
            return Ok(&[]);
        }
        ensure(address != 0, Errno::EFAULT)?;
        let first = ptr::with_exposed_provenance(address as usize);
        // SAFETY: the argument's pointers are valid for their counts.
        Ok(unsafe { slice::from_raw_parts(first, count as usize) })
    }

    /// Gives the number of `items`, and the items too if the argument's array has room for all.
    pub(crate) fn fill<T>(&self, address: u64, room: &mut u32, items: &[T]) {
        if !items.is_empty() && items.len() <= *room as usize {
            let first = ptr::with_exposed_provenance_mut::<T>(address as usize);
            // SAFETY: the argument's pointers are valid for their counts.
            unsafe { first.copy_from(items.as_ptr(), items.len()) };
        }
        *room = items.len() as u32;
    }

    /// A C string that the argument points to, which is empty if the pointer is null.
    fn text(&self, address: u64) -> &[u8] {
        let first: *const c_char = ptr::with_exposed_provenance(address as usize);
        // SAFETY: the argument's pointers are valid for what the request does with them.
        if first.is_null() { &[] } else { unsafe { CStr::from_ptr(first) }.to_bytes() }
    }

    /// A descriptor that the program named.
    pub(crate) fn file(&self, fd: RawFd) -> Result<BorrowedFd<'_>, Errno> {
        ensure(fd >= 0, Errno::EBADF)?;
        // SAFETY: the program keeps it open for the call, and a closed one only makes calls fail.
        Ok(unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Gives a string as `drm_copy_field` does: as much as fits, and its whole length.
    fn copy_text(&self, text: &str, buffer: *mut c_char, room: &mut drm::__kernel_size_t) {
        if !buffer.is_null() {
            // SAFETY: the argument's pointers are valid for their lengths.
            unsafe { buffer.copy_from(text.as_ptr().cast(), text.len().min(*room as usize)) };
        }
        *room = text.len() as _;
    }
}

pub(crate) type Outcome = Result<(), Errno>;

pub(crate) fn ensure(condition: bool, otherwise: Errno) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

pub(crate) fn dispatch(kernel: &Model, call: &Call) -> Outcome {
    match call.number() {
        number @ 0x40..0xa0 => panfrost(kernel, call, number),
        number @ 0xbf..=0xcf => syncobj(kernel, call, number),
        0x00 => call.with(|a: &mut drm::drm_version| {
            let version = kernel.version()?;
            a.version_major = version.major.cast_signed();
            a.version_minor = version.minor.cast_signed();
            a.version_patchlevel = 0;
            call.copy_text("panfrost", a.name, &mut a.name_len);
            call.copy_text("20180908", a.date, &mut a.date_len);
            call.copy_text("panfrost DRM", a.desc, &mut a.desc_len);
            Ok(())
        }),
        0x09 => call.with(|a: &mut drm::drm_gem_close| kernel.close_bo(BoHandle(a.handle))),
        0x0c => call.with(|a: &mut drm::drm_get_cap| {
            a.value = capability(a.capability)?;
            Ok(())
        }),
        0x2d => call.with(|a: &mut drm::drm_prime_handle| {
            let known = (libc::O_CLOEXEC | libc::O_RDWR).cast_unsigned();
            ensure(a.flags & !known == 0, Errno::EINVAL)?;
            kernel.export_bo(BoHandle(a.handle)).map(|file| a.fd = file.into_raw_fd())
        }),
        0x2e => call.with(|a: &mut drm::drm_prime_handle| {
            kernel.import_bo(call.file(a.fd)?).map(|bo| a.handle = bo.0)
        }),
        // A render node allows nothing else.
        _ => Err(Errno::EACCES),
    }
}

fn capability(capability: u64) -> Result<u64, Errno> {
    match capability.try_into() {
        Ok(drm::DRM_CAP_TIMESTAMP_MONOTONIC | drm::DRM_CAP_SYNCOBJ) => Ok(1),
        Ok(drm::DRM_CAP_PRIME) => {
            Ok((drm::DRM_PRIME_CAP_IMPORT | drm::DRM_PRIME_CAP_EXPORT).into())
        }
        Ok(drm::DRM_CAP_SYNCOBJ_TIMELINE) => Ok(0),
        // The rest need mode setting.
        _ => Err(Errno::EOPNOTSUPP),
    }
}

/// `drm_panfrost_submit` from interface 1.5 on.
#[derive(Default)]
#[repr(C)]
struct SubmitToContext {
    submit: uapi::Submit,
    context: u32,
    pad: u32,
}

fn panfrost(kernel: &Model, call: &Call, number: u8) -> Outcome {
    match number {
        0x40 => call.with(|&mut SubmitToContext { submit: a, context, pad }| {
            kernel.check_context(context, pad)?;
            let submit = Submit {
                first_job: a.first_job,
                requirements: Requirements(a.requirements),
                waits: call.array(a.waits, a.wait_count)?,
                signal: (a.signal != 0).then_some(SyncHandle(a.signal)),
                bos: call.array(a.bos, a.bo_count)?,
            };
            kernel.submit(&submit).map(drop)
        }),
        0x41 => call.with(|a: &mut uapi::WaitBo| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.wait_bo(BoHandle(a.handle), Deadline(a.deadline))
        }),
        0x42 => call.with(|a: &mut uapi::CreateBo| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            let bo = kernel.create_bo(a.size, BoFlags(a.flags))?;
            (a.handle, a.address) = (bo.handle.0, bo.address);
            Ok(())
        }),
        0x43 => call.with(|a: &mut uapi::MmapBo| {
            ensure(a.flags == 0, Errno::EINVAL)?;
            kernel.mmap_offset(BoHandle(a.handle)).map(|offset| a.offset = offset)
        }),
        0x44 => call.with(|a: &mut uapi::GetParam| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.param(Param(a.param)).map(|value| a.value = value)
        }),
        0x45 => call.with(|a: &mut uapi::GetBoOffset| {
            kernel.bo_address(BoHandle(a.handle)).map(|address| a.address = address)
        }),
        // Performance counters need an unsafe module option.
        0x46 | 0x47 => Err(Errno::ENOSYS),
        0x48 => call.with(|a: &mut uapi::Madvise| {
            let retained = kernel.set_purgeable(BoHandle(a.handle), a.advice != 0);
            retained.map(|retained| a.retained = retained.into())
        }),
        0x49 => call.with(|a: &mut uapi::SetLabelBo| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.set_label(BoHandle(a.handle), call.text(a.label))
        }),
        0x4a => call.with(|a: &mut uapi::CreateContext| {
            kernel.create_context(a.priority).map(|handle| a.handle = handle)
        }),
        0x4b => call.with(|a: &mut uapi::DestroyContext| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.destroy_context(a.handle)
        }),
        0x4c => call.with(|a: &mut uapi::SyncBo| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.sync_bos(call.array(a.ranges, a.range_count)?)
        }),
        0x4d => call.with(|a: &mut uapi::QueryBoInfo| {
            (a.create_flags, a.extra_flags, a.pad) = match kernel.bo_info(BoHandle(a.handle))? {
                BoInfo::Own(flags) => (flags.0, 0, 0),
                BoInfo::Imported => (0, uapi::BO_IS_IMPORTED, 0),
            };
            Ok(())
        }),
        _ => Err(Errno::EINVAL),
    }
}

fn syncobj(kernel: &dyn Kernel, call: &Call, number: u8) -> Outcome {
    match number {
        0xbf => call.with(|a: &mut drm::drm_syncobj_create| {
            ensure(a.flags & !drm::DRM_SYNCOBJ_CREATE_SIGNALED == 0, Errno::EINVAL)?;
            kernel.create_syncobj(a.flags != 0).map(|syncobj| a.handle = syncobj.0)
        }),
        0xc0 => call.with(|a: &mut drm::drm_syncobj_destroy| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            kernel.destroy_syncobj(SyncHandle(a.handle))
        }),
        0xc1 => call.with(|a: &mut drm::drm_syncobj_handle| {
            let file = match is_about_sync_file(a)? {
                true => kernel.export_sync_file(SyncHandle(a.handle)),
                false => kernel.export_syncobj(SyncHandle(a.handle)),
            };
            file.map(|file| a.fd = file.into_raw_fd())
        }),
        0xc2 => call.with(|a: &mut drm::drm_syncobj_handle| {
            let file = call.file(a.fd).or(Err(Errno::EINVAL))?;
            match is_about_sync_file(a)? {
                true => kernel.import_sync_file(SyncHandle(a.handle), file),
                false => kernel.import_syncobj(file).map(|syncobj| a.handle = syncobj.0),
            }
        }),
        0xc3 => call.with(|a: &mut drm::drm_syncobj_wait| wait(kernel, call, a)),
        0xc4 | 0xc5 => call.with(|a: &mut drm::drm_syncobj_array| {
            ensure(a.pad == 0, Errno::EINVAL)?;
            let syncobjs = call.array(a.handles, a.count_handles)?;
            match number {
                0xc4 => kernel.reset_syncobjs(syncobjs),
                _ => kernel.signal_syncobjs(syncobjs),
            }
        }),
        // Timelines, which Panfrost lacks.
        0xca..=0xcd | 0xcf => Err(Errno::EOPNOTSUPP),
        _ => Err(Errno::EACCES),
    }
}

fn wait(kernel: &dyn Kernel, call: &Call, wait: &mut drm::drm_syncobj_wait) -> Outcome {
    const ALL: u32 = drm::DRM_SYNCOBJ_WAIT_FLAGS_WAIT_ALL;
    const FOR_SUBMIT: u32 = drm::DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT;
    const DEADLINE_HINT: u32 = drm::DRM_SYNCOBJ_WAIT_FLAGS_WAIT_DEADLINE;
    ensure(wait.flags & !(ALL | FOR_SUBMIT | DEADLINE_HINT) == 0, Errno::EINVAL)?;
    let flags = WaitFlags { all: wait.flags & ALL != 0, for_submit: wait.flags & FOR_SUBMIT != 0 };
    let syncobjs = call.array(wait.handles, wait.count_handles)?;
    let first = kernel.wait_syncobjs(syncobjs, Deadline(wait.timeout_nsec), flags)?;
    wait.first_signaled = first as u32;
    Ok(())
}

/// Export and import both mark a sync file with flag 1.
fn is_about_sync_file(argument: &drm::drm_syncobj_handle) -> Result<bool, Errno> {
    ensure(argument.flags <= 1 && argument.pad == 0, Errno::EINVAL)?;
    Ok(argument.flags == 1)
}
