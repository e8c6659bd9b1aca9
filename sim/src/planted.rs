//! Faults that `EMBLA_SIM_FAULT` plants, to try `embla selftest` and `embla doctor` on.
//!
//! Most make the model a chip on which one assumption of `docs/hardware.md` is wrong, and carry its
//! name. None claims to be how a real chip behaves.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::fault::{Fault, Result};

/// A fault that some part of the model acts out itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defect {
    /// A fragment job empties its polygon list.
    ListConsumed,
    /// Occlusion counters only tell whether anything passed.
    CounterSaturates,
    /// Lines are never rectangles.
    LinesAliased,
    /// Levels are blended with four bits.
    CoarseFilter,
    /// The kernel has interface 1.0.
    OldKernel,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Acts(Defect),
    /// A chain faults if it meets an item of the usage record that contains one of these.
    Refuses(&'static [&'static str]),
    /// The kernel reports this product id.
    PosesAs(u32),
}

use Effect::{Acts, PosesAs, Refuses};

const FAULTS: &[(&str, Effect)] = &[
    ("polygon-list", Acts(Defect::ListConsumed)),
    ("strided-images", Refuses(&["image.has_offset_or_gaps"])),
    ("occlusion-counter", Acts(Defect::CounterSaturates)),
    ("small-tiles", Refuses(&["tile_pixels 16", "tile_pixels 32"])),
    ("tile-resolve", Refuses(&["writeback.averages_raw_bits"])),
    ("depth-clamp", Refuses(&["depth_cull=false"])),
    ("single-target", Refuses(&["SingleFramebuffer/"])),
    ("float-modifiers", Refuses(&["fdot3 Neg", "fsqrt ClampUnit", "frcp ClampSignedUnit"])),
    ("wide-integers", Refuses(&["alu.op iclz", "alu.op iadd vmul 64", "iadd ZeroExtend64"])),
    ("short-integers", Refuses(&["alu.op imul vmul 16", "alu.op imul smul 16"])),
    ("round-to-zero", Refuses(&["alu.op fadd.rtz"])),
    ("narrow-access", Refuses(&["op ld.u8", "op ld.u16", "op st.u8", "op st.u16"])),
    ("load-store-pairs", Refuses(&["pair Store LoadUbo"])),
    ("shared-address", Refuses(&["address of workgroup storage"])),
    ("indexed-textures", Refuses(&["sampler register", "texture register"])),
    ("levels-of-1d", Refuses(&["texture.op sample_lod D1"])),
    ("formats", Refuses(&["format=R16Snorm", "format=Rgba16Unorm", "format=R8Snorm"])),
    ("mirror-clamp", Refuses(&["=MirroredClampToEdge"])),
    ("linear-depth", Refuses(&["ZsWriteback.zs_block_format=Linear"])),
    ("centroid", Refuses(&["perspective centroid"])),
    ("nested-derivatives", Refuses(&["texture.helpers derivative Execute"])),
    ("rectangular-lines", Acts(Defect::LinesAliased)),
    ("filter-precision", Acts(Defect::CoarseFilter)),
    ("old-kernel", Acts(Defect::OldKernel)),
    // Source of the ids: Linux's `panfrost_gpu.c`.
    ("t620", PosesAs(0x620)),
    ("g52", PosesAs(0x7212)),
];

/// A name that is no fault's.
#[derive(Clone, Debug, thiserror::Error)]
#[error("EMBLA_SIM_FAULT is {0:?}, not one of {names}", names = names())]
pub struct UnknownFault(String);

fn names() -> String {
    FAULTS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

static PLANTED: LazyLock<std::result::Result<Option<Effect>, UnknownFault>> = LazyLock::new(|| {
    let name = std::env::var_os("EMBLA_SIM_FAULT").filter(|name| !name.is_empty());
    let find = |name: std::ffi::OsString| match FAULTS.iter().find(|(known, _)| name == *known) {
        Some(&(_, effect)) => Ok(effect),
        None => Err(UnknownFault(name.to_string_lossy().into_owned())),
    };
    name.map(find).transpose()
});

/// The refused item that the running chain has met.
static MET: Mutex<Option<String>> = Mutex::new(None);
static CHAINS: AtomicU64 = AtomicU64::new(0);

pub(crate) fn check_name() -> std::result::Result<(), UnknownFault> {
    PLANTED.clone().map(drop)
}

#[inline]
fn effect() -> Option<Effect> {
    *PLANTED.as_ref().ok()?
}

#[inline]
pub(crate) fn is(defect: Defect) -> bool {
    matches!(effect(), Some(Acts(planted)) if planted == defect)
}

pub(crate) fn product_id() -> Option<u32> {
    if let Some(PosesAs(id)) = effect() { Some(id) } else { None }
}

/// Is shown each item of the usage record.
#[inline]
pub(crate) fn meet(item: fmt::Arguments<'_>) {
    if let Some(Refuses(parts)) = effect() {
        let item = item.to_string();
        if parts.iter().any(|part| item.contains(part)) {
            *MET.lock().unwrap_or_else(PoisonError::into_inner) = Some(item);
        }
    }
}

/// While items are refused, a number that changes with each chain, since each must show its own.
pub(crate) fn epoch() -> Option<u64> {
    matches!(effect(), Some(Refuses(_))).then(|| CHAINS.load(Ordering::Relaxed))
}

/// Fails the chain that has just run, if it met a refused item.
pub(crate) fn end_chain() -> Result<()> {
    CHAINS.fetch_add(1, Ordering::Relaxed);
    let met = MET.lock().unwrap_or_else(PoisonError::into_inner).take();
    met.map_or(Ok(()), |item| Err(Fault::unknown(format!("{item}, by a planted fault"))))
}
