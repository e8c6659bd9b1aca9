//! Immutable samplers that convert from Y'CbCr, which the shader does for them.

/// How to read an image of 8-bit luma, followed by chroma at half the width and height.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ycbcr {
    /// One that holds Cb and Cr, or one for each.
    pub chroma_planes: u8,
    /// Whether chroma lies on the even luma samples, across and down, instead of midway between
    /// two.
    pub cosited: [bool; 2],
    /// The image holds Cr in Cb's place, and Cb in Cr's.
    pub swapped: bool,
    /// Alpha is one. Otherwise it is zero.
    pub opaque: bool,
    /// Luma spans 16 to 235, and chroma 16 to 240.
    pub narrow: bool,
    pub model: YcbcrModel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum YcbcrModel {
    /// Gives Cr, Y' and Cb as they are stored.
    Raw,
    /// Gives Cr, Y' and Cb with their ranges expanded.
    Expanded,
    Bt601,
    Bt709,
    Bt2020,
}
