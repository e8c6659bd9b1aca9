//! Walking a descriptor's fields by name, to refuse bad ones and to record the rest.

use std::fmt;

use crate::GpuVa;

/// The value of one flag or enum, such as `Sampler/SamplerAddressing.wrap_s=Repeat`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Setting {
    /// The descriptor that was checked, which tells a texture's format from an attribute's.
    pub descriptor: &'static str,
    pub field: &'static str,
    pub value: &'static str,
}

impl Setting {
    /// A key that is cheaper to hash than the text. Equal keys mean equal settings; the same
    /// setting may have a few keys.
    pub fn key(&self) -> [usize; 3] {
        [self.descriptor, self.field, self.value]
            .map(|text| text.as_ptr().addr() ^ text.len().rotate_right(8))
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}={}", self.descriptor, self.field, self.value)
    }
}

/// Bits that mean nothing known, with the name of their field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("reserved bits are set in {0}")]
    Reserved(&'static str),
    #[error("{0} has no such value")]
    Invalid(&'static str),
}

/// Collects what [`Inspect`] finds in one descriptor.
pub struct Inspector<'a> {
    descriptor: &'static str,
    note: &'a mut dyn FnMut(Setting),
    flaw: Option<Flaw>,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(descriptor: &'static str, note: &'a mut dyn FnMut(Setting)) -> Self {
        Self { descriptor, note, flaw: None }
    }

    pub(crate) fn note(&mut self, field: &'static str, value: &'static str) {
        (self.note)(Setting { descriptor: self.descriptor, field, value });
    }

    pub(crate) fn reject(&mut self, flaw: Flaw) {
        self.flaw.get_or_insert(flaw);
    }

    pub(super) fn finish(self) -> Result<(), Flaw> {
        self.flaw.map_or(Ok(()), Err)
    }
}

/// A field that can describe itself. Numbers and addresses have nothing to say.
pub trait Inspect {
    #[inline]
    fn inspect(&self, _field: &'static str, _inspector: &mut Inspector<'_>) {}
}

impl Inspect for u8 {}
impl Inspect for u16 {}
impl Inspect for u32 {}
impl Inspect for u64 {}
impl Inspect for i16 {}
impl Inspect for i32 {}
impl Inspect for f32 {}
impl Inspect for GpuVa {}

impl Inspect for bool {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        inspector.note(field, if *self { "true" } else { "false" });
    }
}

impl<T: Inspect, const N: usize> Inspect for [T; N] {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        self.iter().for_each(|item| item.inspect(field, inspector));
    }
}
