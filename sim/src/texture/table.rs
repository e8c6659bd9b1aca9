//! A draw's textures or samplers, or a texture's surfaces, each decoded on first use.

use std::sync::OnceLock;

/// Thousands of draws may each declare thousands of entries and use one, so room is made a page at a
/// time.
const PAGE: usize = 8;

pub(super) struct Table<T> {
    len: usize,
    pages: Vec<OnceLock<Box<[OnceLock<T>]>>>,
}

impl<T> Table<T> {
    pub(super) fn new(len: usize) -> Self {
        Self { len, pages: (0..len.div_ceil(PAGE)).map(|_| OnceLock::new()).collect() }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn get_or_init(&self, index: usize, decode: impl FnOnce() -> T) -> &T {
        let page = || (0..self.len.min(PAGE)).map(|_| OnceLock::new()).collect();
        self.pages[index / PAGE].get_or_init(page)[index % PAGE].get_or_init(decode)
    }

    pub(super) fn decoded(&self) -> impl Iterator<Item = &T> {
        self.pages.iter().filter_map(OnceLock::get).flatten().filter_map(OnceLock::get)
    }
}
