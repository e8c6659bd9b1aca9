//! Variables, memory and the descriptors that lead to it.

use super::{Type, named_enum};
use crate::abi::Descriptor;

/// A position in [`super::Shader::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalId(pub u32);

impl LocalId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// A variable of one invocation that has no address: an array of vectors, undefined at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Local {
    /// The type of an element.
    pub ty: Type,
    /// The number of elements; 1 for a plain variable.
    pub len: u32,
}

/// A position in [`super::Shader::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId(pub u32);

impl ResourceId {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

named_enum! {
    /// What a descriptor describes. A combined image and sampler is two resources at one binding.
    ResourceKind {
        UniformBuffer = "uniform_buffer",
        StorageBuffer = "storage_buffer",
        /// A sampled image, uniform texel buffer or input attachment.
        Texture = "texture",
        Sampler = "sampler",
        /// A storage image or storage texel buffer.
        Image = "image",
    }
}

/// A range of descriptors of one kind. Variables that alias a binding each have their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub kind: ResourceKind,
    pub set: u32,
    pub binding: u32,
    /// The binding's element at which the range starts. Not zero only for a variable that holds
    /// structs, whose member paths take consecutive ranges in the order of declaration.
    pub first: u32,
    /// The number of descriptors; `None` for an array as long as the binding.
    pub count: Option<u32>,
    /// The `InputAttachmentIndex` of the first element.
    pub input_attachment: Option<u32>,
}

impl Resource {
    /// The one descriptor at a binding.
    pub const fn single(kind: ResourceKind, set: u32, binding: u32) -> Self {
        Self { kind, set, binding, first: 0, count: Some(1), input_attachment: None }
    }

    /// One element of the range.
    pub(crate) const fn descriptor(&self, element: u32) -> Descriptor {
        Descriptor {
            set: self.set,
            binding: self.binding,
            element: self.first.saturating_add(element),
        }
    }
}

named_enum! {
    /// A storage class, which also fixes the sources that make an address. Offsets are `i32` bytes.
    Space {
        /// `[handle, offset]`
        Uniform = "uniform",
        /// `[handle, offset]`
        Storage = "storage",
        /// `[offset]`. A kernel's arguments are here too.
        PushConstant = "push",
        /// `[offset]`, below [`super::Shader::shared_size`].
        Shared = "shared",
        /// `[offset]`, below [`super::Shader::private_size`]: the invocation's stack.
        Private = "private",
        /// `[address]`, an `i64`.
        Global = "global",
    }
}

impl Space {
    /// The number of sources in an address.
    pub const fn address_srcs(self) -> usize {
        match self {
            Self::Uniform | Self::Storage => 2,
            Self::PushConstant | Self::Shared | Self::Private | Self::Global => 1,
        }
    }
}

/// What is known about a load, store or atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    /// A power of two that divides the offset or address.
    pub align: u8,
    /// Nothing writes this memory while the shader runs.
    pub constant: bool,
    /// Other invocations may be watching or writing: every access happens, in order.
    pub volatile: bool,
    /// A barrier may make it visible to other invocations, or theirs to it.
    pub non_private: bool,
    /// A killed invocation may make this load at any offset, and that must not fault.
    pub speculative: bool,
    /// The offset if every run-time index is zero. Only robust uniform buffers note it.
    pub start: u32,
    /// It is known to be inside its range, so robust access need not check it.
    pub in_bounds: bool,
    /// It is to an element of a run-time array, which takes this many bytes. Zero if that is not known.
    pub stride: u8,
}

impl Access {
    pub const fn new(space: Space, align: u8) -> Self {
        let constant = matches!(space, Space::Uniform | Space::PushConstant);
        let [volatile, non_private, speculative, in_bounds] = [false; 4];
        Self {
            space,
            align,
            constant,
            volatile,
            non_private,
            speculative,
            start: 0,
            in_bounds,
            stride: 0,
        }
    }
}

named_enum! {
    /// An indivisible update of one integer.
    AtomicOp {
        Add = "add",
        SMin = "smin",
        SMax = "smax",
        UMin = "umin",
        UMax = "umax",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "exchange",
        /// Stores `value` if the old value equals `expected`.
        CompareExchange = "compare_exchange",
    }
}
