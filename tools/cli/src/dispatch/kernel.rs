//! A kernel's parameters, which travel in the push constants.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use embla_compiler::ir::{KernelArg, KernelArgKind, Shader};

use super::bound::Bound;
use super::given::Given;
use super::slot::Slot;

/// That of OpenCL's widest vector here, `ulong4`.
const LOCAL_ALIGNMENT: u32 = 32;

/// The push constants, with a place for each parameter.
pub(super) struct Arguments {
    bytes: Vec<u8>,
    pointers: Vec<(Slot, KernelArg)>,
}

impl Arguments {
    /// Takes the slots that are passed by value out of `slots`, and grows the shader's shared
    /// memory by what its local pointers lead to.
    pub(super) fn take(shader: &mut Shader, slots: &mut BTreeMap<Slot, Given>) -> Result<Self> {
        let Given { bytes: push, shape, sampler, .. } =
            slots.remove(&Slot::PushConstants).unwrap_or_default();
        ensure!(shape.is_none() && sampler.is_none(), "slot push takes no image or sampler");
        ensure!(
            push.is_none() || !shader.modes.kernel,
            "a kernel has parameters, not push constants"
        );
        let mut arguments = Self { bytes: push.unwrap_or_default(), pointers: Vec::new() };
        for (&parameter, position) in shader.kernel_args.iter().zip(0..) {
            if parameter.kind == KernelArgKind::Descriptor {
                continue;
            }
            let slot = Slot::parameter(position);
            let bytes = slots.get(&slot).and_then(|given| given.bytes.as_ref());
            let bytes = bytes.with_context(|| {
                format!("parameter {position} needs --input, --values or --zeros")
            })?;
            let size = bytes.len() as u32;
            match parameter.kind {
                KernelArgKind::Value => {
                    ensure!(
                        size == parameter.size,
                        "parameter {position} takes {} bytes, not {size}",
                        parameter.size
                    );
                    arguments.put(parameter, bytes);
                }
                KernelArgKind::Shared => {
                    let offset = shader.shared_size.next_multiple_of(LOCAL_ALIGNMENT);
                    shader.shared_size =
                        offset.checked_add(size).context("too much local memory")?;
                    arguments.put(parameter, &offset.to_le_bytes());
                }
                _ => {
                    arguments.pointers.push((slot, parameter));
                    continue;
                }
            }
            slots.remove(&slot);
        }
        Ok(arguments)
    }

    /// Fills in the buffers' addresses, and gives whole words.
    pub(super) fn finish(mut self, slots: &BTreeMap<Slot, Bound>) -> Vec<u8> {
        for (slot, parameter) in std::mem::take(&mut self.pointers) {
            let address = slots[&slot].memory.as_ref().map_or(0, |memory| memory.va().0);
            self.put(parameter, &address.to_le_bytes());
        }
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self.bytes
    }

    fn put(&mut self, parameter: KernelArg, value: &[u8]) {
        let (offset, size) = (parameter.offset as usize, parameter.size as usize);
        self.bytes.resize(self.bytes.len().max(offset + size), 0);
        self.bytes[offset..][..size].copy_from_slice(&value[..size]);
    }
}
