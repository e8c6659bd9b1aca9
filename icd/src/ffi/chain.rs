//! `pNext` chains. Structures that we do not know are stepped over.

use std::ffi::c_void;
use std::ptr::NonNull;

use ash::vk::{self, TaggedStructure};

/// One structure of a chain, of any type.
#[derive(Clone, Copy)]
pub(crate) struct Link(NonNull<vk::BaseOutStructure<'static>>);

impl Link {
    fn cast<T: TaggedStructure>(self) -> Option<NonNull<T>> {
        // SAFETY: `links` promises that every link starts with a type and a pointer.
        let kind = unsafe { self.0.as_ref().s_type };
        (kind == T::STRUCTURE_TYPE).then(|| self.0.cast())
    }

    /// # Safety
    /// The chain must stay readable for `'a`.
    pub(crate) unsafe fn get<'a, T: TaggedStructure>(self) -> Option<&'a T> {
        // SAFETY: the structure's tag is `T`'s.
        self.cast().map(|structure| unsafe { structure.as_ref() })
    }

    /// # Safety
    /// The chain must be an output, which nothing else uses for `'a`.
    pub(crate) unsafe fn get_mut<'a, T: TaggedStructure>(self) -> Option<&'a mut T> {
        // SAFETY: the structure's tag is `T`'s.
        self.cast().map(|mut structure| unsafe { structure.as_mut() })
    }
}

/// # Safety
/// `next` must be null or a valid chain while the iterator or its links are in use.
pub(crate) unsafe fn links(next: *const c_void) -> impl Iterator<Item = Link> {
    std::iter::successors(NonNull::new(next.cast_mut().cast()).map(Link), |link| {
        // SAFETY: the caller's promise.
        NonNull::new(unsafe { link.0.as_ref().p_next }).map(Link)
    })
}

/// # Safety
/// `next` must be null or a valid chain for `'a`.
pub(crate) unsafe fn find<'a, T: TaggedStructure>(next: *const c_void) -> Option<&'a T> {
    // SAFETY: the caller's promise.
    unsafe { links(next).find_map(|link| link.get()) }
}

/// # Safety
/// `next` must be null or a valid output chain, which nothing else uses for `'a`.
pub(crate) unsafe fn find_mut<'a, T: TaggedStructure>(next: *mut c_void) -> Option<&'a mut T> {
    // SAFETY: the caller's promise.
    unsafe { links(next).find_map(|link| link.get_mut()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_structures_are_stepped_over() {
        let mut wanted = vk::SemaphoreTypeCreateInfo::default().initial_value(5);
        let unknown = vk::BaseOutStructure {
            s_type: vk::StructureType::from_raw(0x7fff_0000),
            p_next: (&raw mut wanted).cast(),
            ..Default::default()
        };
        let next = (&raw const unknown).cast();
        // SAFETY: both structures are live.
        unsafe {
            assert_eq!(find::<vk::SemaphoreTypeCreateInfo>(next).unwrap().initial_value, 5);
            assert!(find::<vk::FenceCreateInfo>(next).is_none());
        }
    }
}
