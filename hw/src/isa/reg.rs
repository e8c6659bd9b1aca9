//! Register numbers. Every register is 128 bits wide. Source: Mesa's `helpers.h`, `midgard_ra.c`.

/// Work registers are r0 up to r15 at most.
pub const MAX_WORK: u8 = 16;
/// Work registers and uniforms share r0 to r23.
pub const FILE_SIZE: u8 = 24;
/// r24 and r25 carry results from a bundle's first stage to its second.
pub const PIPELINE: u8 = 24;
/// What Mesa names in place of a source that the operation ignores.
pub const UNUSED: u8 = 24;
/// As an ALU source, r26 is the bundle's constant block.
pub const CONSTANT: u8 = 26;
/// r26 and r27 are written by any pipe and read by the load/store pipe.
pub const LDST: u8 = 26;
/// Writing r28 or r29 sets a texture operand; reading one gives a texture result.
pub const TEXTURE: u8 = 28;
/// Writing r31 sets the condition of a select or a branch in the same bundle.
pub const CONDITION: u8 = 31;
/// The colour that a writeout branch sends to the tile.
pub const WRITEOUT_COLOUR: u8 = 0;
/// A writeout's depth, stencil, target and return address, in x, y, z and w.
pub const WRITEOUT_STATE: u8 = 1;
/// The second colour, which only a blend shader sees.
pub const WRITEOUT_SECOND: u8 = 2;

/// The register that holds the `index`th 16 bytes of pushed uniforms.
pub const fn uniform(index: u8) -> u8 {
    FILE_SIZE - 1 - index
}
