//! The bytes behind each space.

use super::Dispatch;
use crate::ir::eval::Lanes;
use crate::ir::{Access, Resource, Shader, Space, Type};

/// Where the kernel driver's addresses start.
pub(super) const FIRST_ADDRESS: u64 = 32 << 20;
pub(super) const ADDRESS_STRIDE: u64 = 16 << 20;

/// What fills memory and values that nothing has written.
pub(super) const POISON: u8 = 0xa5;

/// The memory that a workgroup sees.
pub(super) struct Memory<'a> {
    dispatch: &'a mut Dispatch,
    shared: Vec<u8>,
}

impl<'a> Memory<'a> {
    pub(super) fn new(shader: &Shader, dispatch: &'a mut Dispatch) -> Self {
        Self { dispatch, shared: vec![POISON; shader.shared_size as usize] }
    }

    /// A buffer's handle is its position in the dispatch.
    pub(super) fn handle(&self, resource: &Resource, element: u32) -> u64 {
        let wanted = (resource.set, resource.binding, resource.first.wrapping_add(element));
        let mut buffers = self.dispatch.buffers.iter();
        let position =
            buffers.position(|buffer| (buffer.set, buffer.binding, buffer.element) == wanted);
        position.map_or(u32::MAX.into(), |position| position as u64)
    }

    pub(super) fn buffer(&mut self, handle: u64) -> Result<&mut Vec<u8>, &'static str> {
        let buffer =
            usize::try_from(handle).ok().and_then(|index| self.dispatch.buffers.get_mut(index));
        buffer.map(|buffer| &mut buffer.bytes).ok_or("no such buffer")
    }

    /// The bytes of a `ty` at the address whose sources hold `first` and `second`.
    pub(super) fn bytes<'b>(
        &'b mut self,
        private: &'b mut Vec<u8>,
        access: Access,
        [first, second]: [u64; 2],
        ty: Type,
    ) -> Result<&'b mut [u8], &'static str> {
        let (bytes, offset) = match access.space {
            Space::Uniform | Space::Storage => (self.buffer(first)?, second),
            Space::PushConstant => (&mut self.dispatch.push_constants, first),
            Space::Shared => (&mut self.shared, first),
            Space::Private => (private, first),
            Space::Global => (
                self.buffer(first.wrapping_sub(FIRST_ADDRESS) / ADDRESS_STRIDE)?,
                first % ADDRESS_STRIDE,
            ),
        };
        if !offset.is_multiple_of(access.align.into()) {
            return Err("an access lacks the alignment that it claims");
        }
        let rest = bytes.get_mut(offset as usize..);
        rest.and_then(|rest| rest.get_mut(..ty.bytes() as usize))
            .ok_or("an access is out of bounds")
    }
}

pub(super) fn decode(bytes: &[u8], ty: Type) -> Lanes {
    let mut lanes = [0; 4];
    for (lane, bytes) in lanes.iter_mut().zip(bytes.chunks(ty.scalar.bytes() as usize)) {
        *lane = bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte));
    }
    lanes
}

pub(super) fn encode(bytes: &mut [u8], ty: Type, lanes: Lanes) {
    for (lane, bytes) in lanes.iter().zip(bytes.chunks_mut(ty.scalar.bytes() as usize)) {
        bytes.copy_from_slice(&lane.to_le_bytes()[..bytes.len()]);
    }
}
