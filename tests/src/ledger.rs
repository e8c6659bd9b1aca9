//! Allocation callbacks that keep count, and fail when told to.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, SystemAllocationScope as Scope};

#[derive(Debug, Default)]
pub struct Ledger(Mutex<Books>);

#[derive(Debug, Default)]
struct Books {
    budget: usize,
    live: BTreeMap<usize, Layout>,
}

impl Ledger {
    /// Refuses everything until [`Self::allow`].
    pub const fn new() -> Self {
        Self(Mutex::new(Books { budget: 0, live: BTreeMap::new() }))
    }

    /// Hands out this many more blocks.
    pub fn allow(&self, blocks: usize) {
        self.0.lock().unwrap().budget = blocks;
    }

    pub fn live(&self) -> usize {
        self.0.lock().unwrap().live.len()
    }

    pub fn callbacks(&self) -> vk::AllocationCallbacks<'_> {
        vk::AllocationCallbacks::default()
            .user_data(ptr::from_ref(self).cast_mut().cast())
            .pfn_allocation(Some(allocate))
            .pfn_reallocation(Some(refuse))
            .pfn_free(Some(free))
    }
}

unsafe fn books<'a>(ledger: *mut c_void) -> MutexGuard<'a, Books> {
    unsafe { &*ledger.cast::<Ledger>() }.0.lock().unwrap()
}

unsafe extern "system" fn allocate(
    ledger: *mut c_void,
    size: usize,
    align: usize,
    _: Scope,
) -> *mut c_void {
    let mut books = unsafe { books(ledger) };
    let Some(rest) = books.budget.checked_sub(1) else { return ptr::null_mut() };
    let layout = Layout::from_size_align(size.max(1), align).unwrap();
    let block = unsafe { alloc::alloc(layout) };
    books.budget = rest;
    books.live.insert(block.addr(), layout);
    block.cast()
}

unsafe extern "system" fn refuse(
    _: *mut c_void,
    _: *mut c_void,
    _: usize,
    _: usize,
    _: Scope,
) -> *mut c_void {
    ptr::null_mut()
}

unsafe extern "system" fn free(ledger: *mut c_void, block: *mut c_void) {
    if !block.is_null() {
        unsafe { alloc::dealloc(block.cast(), books(ledger).live.remove(&block.addr()).unwrap()) };
    }
}
