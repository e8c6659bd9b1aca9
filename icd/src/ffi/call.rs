//! Turns an ordinary Rust function into a C entry point.
//!
//! Each parameter type says which C type it is made from ([`Arg`]), and the return type what it
//! becomes ([`Outcome`]). The generated function decodes, calls and stops panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use ash::{prelude::VkResult, vk};

/// A parameter of an entry point.
pub(crate) trait Arg {
    /// The parameter's type in C.
    type Raw: Copy;

    /// # Safety
    /// `raw` must come from a call that follows valid usage, and the result must not outlive it.
    unsafe fn decode(raw: Self::Raw) -> Self;

    /// Notes on the argument that the call panicked.
    ///
    /// # Safety
    /// As for `decode`, whose result must be gone.
    unsafe fn poison(_raw: Self::Raw) {}
}

macro_rules! passed_by_value {
    ($($ty:ty),* $(,)?) => {$(
        impl Arg for $ty {
            type Raw = Self;
            unsafe fn decode(raw: Self) -> Self {
                raw
            }
        }
    )*};
}

passed_by_value! {
    u16, u32, i32, u64, usize, f32,
    vk::CommandBufferResetFlags, vk::CommandPoolResetFlags, vk::CommandPoolTrimFlags,
    vk::DependencyFlags, vk::DescriptorPoolResetFlags, vk::Filter, vk::Format,
    vk::ImageCreateFlags, vk::ImageLayout, vk::ImageTiling, vk::ImageType, vk::ImageUsageFlags,
    vk::IndexType, vk::MemoryMapFlags, vk::PipelineBindPoint, vk::PipelineStageFlags,
    vk::QueryControlFlags, vk::QueryResultFlags, vk::SampleCountFlags, vk::ShaderStageFlags,
    vk::StencilFaceFlags, vk::SubpassContents,
    vk::CompareOp, vk::LogicOp, vk::CullModeFlags, vk::FrontFace, vk::ObjectType, vk::PipelineStageFlags2,
    vk::ExternalMemoryHandleTypeFlags, vk::PrimitiveTopology, vk::StencilOp,
}

impl<T> Arg for *const T {
    type Raw = Self;
    unsafe fn decode(raw: Self) -> Self {
        raw
    }
}

impl<T> Arg for *mut T {
    type Raw = Self;
    unsafe fn decode(raw: Self) -> Self {
        raw
    }
}

/// The result of an entry point.
pub(crate) trait Outcome {
    /// The result's type in C.
    type Raw;
    /// What the application gets when a bug of ours panics.
    const PANICKED: Self::Raw;
    fn encode(self) -> Self::Raw;
}

/// Codes such as `INCOMPLETE` and `TIMEOUT` travel in `Err`, as they do in `ash`.
impl Outcome for VkResult<()> {
    type Raw = vk::Result;
    const PANICKED: vk::Result = vk::Result::ERROR_UNKNOWN;
    fn encode(self) -> vk::Result {
        self.err().unwrap_or(vk::Result::SUCCESS)
    }
}

impl Outcome for () {
    type Raw = ();
    const PANICKED: () = ();
    fn encode(self) {}
}

impl Outcome for u64 {
    type Raw = Self;
    const PANICKED: Self = 0;
    fn encode(self) -> Self {
        self
    }
}

impl Outcome for bool {
    type Raw = vk::Bool32;
    const PANICKED: vk::Bool32 = vk::FALSE;
    fn encode(self) -> vk::Bool32 {
        self.into()
    }
}

impl Outcome for vk::PFN_vkVoidFunction {
    type Raw = Self;
    const PANICKED: Self = None;
    fn encode(self) -> Self {
        self
    }
}

/// A function whose parameters are all [`Arg`]s.
pub(crate) trait EntryPoint<Args> {
    /// The C function pointer's type.
    type Raw;
    const RAW: Self::Raw;
}

/// The C form of `function`. `_declared` makes the compiler compare it with Vulkan's declaration.
pub(crate) const fn wrap<F: EntryPoint<Args> + Copy, Args>(
    _function: F,
    _declared: std::marker::PhantomData<F::Raw>,
) -> F::Raw {
    F::RAW
}

macro_rules! entry_point_arities {
    () => {};
    ($first:ident $First:ident $($arg:ident $Arg:ident)*) => {
        impl<Function, R, $First, $($Arg),*> EntryPoint<($First, $($Arg),*)> for Function
        where
            Function: Fn($First, $($Arg),*) -> R + Copy,
            R: Outcome,
            $First: Arg,
            $($Arg: Arg),*
        {
            type Raw = unsafe extern "system" fn($First::Raw, $($Arg::Raw),*) -> R::Raw;
            const RAW: Self::Raw = {
                assert!(size_of::<Function>() == 0, "an entry point must be a plain function");
                unsafe extern "system" fn call<Function, R, $First, $($Arg),*>(
                    $first: $First::Raw,
                    $($arg: $Arg::Raw),*
                ) -> R::Raw
                where
                    Function: Fn($First, $($Arg),*) -> R + Copy,
                    R: Outcome,
                    $First: Arg,
                    $($Arg: Arg),*
                {
                    // SAFETY: the type has no bytes, is `Copy`, and `wrap` was given a value of it.
                    let function: Function = unsafe { std::mem::zeroed() };
                    // SAFETY: these are the arguments of the call, and none outlives it.
                    let body = || unsafe { function($First::decode($first), $($Arg::decode($arg)),*) };
                    catch_unwind(AssertUnwindSafe(body)).map(R::encode).unwrap_or_else(|_| {
                        // SAFETY: as above; unwinding has dropped the decoded arguments.
                        unsafe { $First::poison($first) };
                        R::PANICKED
                    })
                }
                call::<Function, R, $First, $($Arg),*>
            };
        }
        entry_point_arities!($($arg $Arg)*);
    };
}

entry_point_arities!(a A b B c C d D e E f F g G h H i I j J k K);

#[cfg(test)]
mod tests {
    use std::marker::PhantomData;

    use super::*;

    fn halve(value: u32) -> VkResult<()> {
        assert!(value.is_multiple_of(2), "odd");
        if value == 0 { Err(vk::Result::INCOMPLETE) } else { Ok(()) }
    }

    #[test]
    fn a_panic_fails_one_call() {
        let raw = wrap(halve, PhantomData);
        // SAFETY: the function takes no pointer.
        let results = [2, 0, 1].map(|value| unsafe { raw(value) });
        assert_eq!(
            results,
            [vk::Result::SUCCESS, vk::Result::INCOMPLETE, vk::Result::ERROR_UNKNOWN]
        );
    }
}
