//! The modifiers that a CRTC can show.
//!
//! Adding a framebuffer proves nothing: the kernel takes what any plane lists, and of an RK3399's
//! two CRTCs only one decodes AFBC (`drm_gem_framebuffer_helper.c`, `rockchip_vop_reg.c`).

use std::io;

use drm::buffer::DrmFourcc;
use drm::control::{Device as _, PlaneType, crtc, plane};
use drm::{ClientCapability, Device as _};

use super::card::Node;

pub(super) const FORMAT: u32 = DrmFourcc::Xrgb8888 as u32;

/// No call says which plane an unlit CRTC would use, so these are common to all that it might.
pub(super) fn modifiers(node: &Node, crtc: crtc::Handle) -> io::Result<Vec<u64>> {
    node.set_client_capability(ClientCapability::UniversalPlanes, true)?;
    let (resources, mut lists) = (node.resource_handles()?, Vec::new());
    for plane in node.plane_handles()? {
        if resources.filter_crtcs(node.get_plane(plane)?.possible_crtcs()).contains(&crtc)
            && property(node, plane, "type")? == Some(PlaneType::Primary as u64)
        {
            let blob = property(node, plane, "IN_FORMATS")?.map(|id| node.get_property_blob(id));
            lists.push(blob.transpose()?.and_then(|blob| listed(&blob)).unwrap_or_default());
        }
    }
    let mut common = lists.pop().unwrap_or_default();
    common.retain(|modifier| lists.iter().all(|list| list.contains(modifier)));
    Ok(common)
}

fn property(node: &Node, plane: plane::Handle, name: &str) -> io::Result<Option<u64>> {
    for (&property, &value) in node.get_properties(plane)?.iter() {
        if node.get_property(property)?.name().to_bytes() == name.as_bytes() {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

/// Those of our format in a `drm_format_modifier_blob`. Each of its `drm_format_modifier`s has a
/// mask of 64 formats, and says which is the first.
fn listed(blob: &[u8]) -> Option<Vec<u64>> {
    let words = |at: u32| Some(blob.get(at as usize..)?.as_chunks::<4>().0);
    let [1, _, format_count, formats, count, entries] =
        words(0)?.first_chunk()?.map(u32::from_ne_bytes)
    else {
        return None;
    };
    let formats = words(formats)?.get(..format_count as usize)?;
    let index = formats.iter().position(|&it| u32::from_ne_bytes(it) == FORMAT)? as u32;
    let entries = blob.get(entries as usize..)?.as_chunks::<8>().0.as_chunks().0;
    let of_format = |&[mask, first, modifier]: &[[u8; 8]; 3]| {
        let bit = index.checked_sub(u32::from_ne_bytes(*first.first_chunk()?))?;
        (u64::from_ne_bytes(mask).checked_shr(bit)? & 1 == 1).then(|| u64::from_ne_bytes(modifier))
    };
    Some(entries.get(..count as usize)?.iter().filter_map(of_format).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_modifier_counts_only_if_its_window_of_formats_has_ours() {
        let header = [1, 0, 66, 24, 4, 24 + 4 * 66];
        let words = header.into_iter().chain(0..65).chain([FORMAT]);
        let mut blob = Vec::from_iter(words.flat_map(u32::to_ne_bytes));
        for (mask, first, modifier) in [(!0, 0, 1), (0b10, 64, 2), (0b01, 64, 3), (!0, 128, 4)] {
            blob.extend(u64::to_ne_bytes(mask));
            blob.extend([first, 0].map(u32::to_ne_bytes).as_flattened());
            blob.extend(u64::to_ne_bytes(modifier));
        }
        assert_eq!(listed(&blob), Some(vec![2]));
        assert_eq!(listed(&blob[..blob.len() - 1]), None);
    }
}
