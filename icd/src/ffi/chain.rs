//! `pNext` chains. Structures that we do not know are stepped over.

use std::marker::PhantomData;
use std::ptr::NonNull;

use ash::vk::{self, TaggedStructure};

use super::call::Arg;
use super::{In, InOut};

type Header = NonNull<vk::BaseOutStructure<'static>>;

/// The structures that follow `head`, each with its tag.
///
/// # Safety
/// `head` must start a chain that stays valid while the iterator is in use.
unsafe fn headers<T: TaggedStructure>(
    head: &T,
) -> impl Iterator<Item = (vk::StructureType, Header)> + use<T> {
    let read = |header: Header| {
        // SAFETY: every structure of a chain starts with a tag and a pointer, as `TaggedStructure`
        // says of the first.
        let vk::BaseOutStructure { s_type, p_next, .. } = unsafe { header.read() };
        (s_type, NonNull::new(p_next))
    };
    let (_, mut next) = read(NonNull::from(head).cast());
    std::iter::from_fn(move || {
        let header = next?;
        let tag;
        (tag, next) = read(header);
        Some((tag, header))
    })
}

/// One structure of an input's chain, of any type.
#[derive(Clone, Copy)]
pub(crate) struct InLink<'a>(vk::StructureType, Header, PhantomData<&'a ()>);

impl<'a> InLink<'a> {
    pub(crate) fn get<T: TaggedStructure + 'a>(self) -> Option<In<'a, T>> {
        // SAFETY: a structure's tag says what type it has, and it is as valid as its chain.
        (self.0 == T::STRUCTURE_TYPE).then(|| unsafe { In::decode(self.1.as_ptr().cast()) })
    }
}

impl<'a, Head: TaggedStructure> In<'a, Head> {
    pub(crate) fn chain(self) -> impl Iterator<Item = InLink<'a>> {
        // SAFETY: a valid structure's `pNext` is null or a valid chain.
        unsafe { headers(self.into_ref()) }.map(|(tag, header)| InLink(tag, header, PhantomData))
    }

    pub(crate) fn find<T: TaggedStructure + 'a>(self) -> Option<In<'a, T>> {
        self.chain().find_map(InLink::get)
    }
}

/// One structure of an output's chain, of any type.
pub(crate) struct OutLink<'a>(vk::StructureType, Header, PhantomData<&'a mut ()>);

impl<'a> OutLink<'a> {
    pub(crate) fn get_mut<T: TaggedStructure>(&mut self) -> Option<&mut T> {
        OutLink(self.0, self.1, PhantomData).into_mut()
    }

    fn into_mut<T: TaggedStructure>(self) -> Option<&'a mut T> {
        // SAFETY: a structure's tag says what type it has, and it has no other link.
        (self.0 == T::STRUCTURE_TYPE).then(|| unsafe { self.1.cast().as_mut() })
    }
}

impl<Head: TaggedStructure> InOut<Head> {
    pub(crate) fn chain(&mut self) -> impl Iterator<Item = OutLink<'_>> {
        // SAFETY: the application initialises the tag and `pNext` of each structure of an output.
        unsafe { headers::<Head>(self) }.map(|(tag, header)| OutLink(tag, header, PhantomData))
    }

    pub(crate) fn find_mut<T: TaggedStructure>(&mut self) -> Option<&mut T> {
        self.chain().find_map(OutLink::into_mut)
    }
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
        let head =
            vk::SemaphoreCreateInfo { p_next: (&raw const unknown).cast(), ..Default::default() };
        // SAFETY: all three structures outlive the test's last line.
        let head = unsafe { In::decode(&raw const head) };
        assert_eq!(head.find::<vk::SemaphoreTypeCreateInfo>().unwrap().initial_value, 5);
        assert!(head.find::<vk::FenceCreateInfo>().is_none());
    }
}
