//! Reading descriptors from GPU memory: checked for alignment and meaning, and recorded.

use embla_hw::GpuVa;
use embla_hw::desc::{Descriptor, Flaw, Packed, SingleFramebuffer};

use crate::fault::{Fault, Result};
use crate::memory::Memory;
use crate::usage;

pub(crate) fn read<T: Descriptor>(memory: &Memory, address: GpuVa) -> Result<T> {
    read_entry(memory, address, 0)
}

/// One entry of a table.
pub(crate) fn read_entry<T: Descriptor>(memory: &Memory, table: GpuVa, index: u32) -> Result<T> {
    check(peek(memory, table, index)?, GpuVa(entry::<T>(table, index)))
}

/// Records a descriptor's settings, and refuses bits that mean nothing.
pub(crate) fn check<T: Descriptor>(descriptor: T, address: GpuVa) -> Result<T> {
    let refuse = |flaw: Flaw| Fault::unknown(flaw.to_string()).field(T::NAME).at(address.0);
    descriptor.check(&mut usage::note_setting).map_err(refuse)?;
    Ok(descriptor)
}

/// An entry of a table, whatever its fields hold.
pub(crate) fn peek<T: Descriptor>(memory: &Memory, table: GpuVa, index: u32) -> Result<T> {
    const LARGEST: usize = SingleFramebuffer::SIZE;
    require_aligned(table, T::ALIGN, T::NAME)?;
    let bytes = &mut [0; LARGEST][..T::SIZE];
    memory.read_bytes(entry::<T>(table, index), bytes).map_err(|fault| fault.field(T::NAME))?;
    Ok(T::read(bytes))
}

fn entry<T: Descriptor>(table: GpuVa, index: u32) -> u64 {
    table.0.wrapping_add(u64::from(index) * T::SIZE as u64)
}

pub(crate) fn require_aligned(address: GpuVa, alignment: u64, field: &'static str) -> Result<()> {
    if address.is_aligned(alignment) {
        return Ok(());
    }
    Err(Fault::rule(17, format!("not aligned to {alignment} bytes")).field(field).at(address.0))
}

/// `unmodelled!(word: a, b)` refuses a word in which any of these fields is not its default,
/// because Mesa never sets them and so nothing shows what they do.
macro_rules! unmodelled {
    ($word:ident: $($field:ident),+) => {$(
        if $word.$field() != $crate::descriptor::default_like(&$word).$field() {
            let message = format!("the value {:?}", $word.$field());
            return Err($crate::fault::Fault::unknown(message).field(stringify!($field)));
        }
    )+};
}

pub(crate) fn default_like<T: Default>(_: &T) -> T {
    T::default()
}

pub(crate) use unmodelled;
