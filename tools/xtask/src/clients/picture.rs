//! RGB pictures, and how far two of them are apart.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(super) const WIDTH: usize = 320;
pub(super) const HEIGHT: usize = 240;
/// The most, out of 255, by which a channel of two pixels that agree may differ.
const TOLERANCE: u8 = 8;

#[derive(Clone, PartialEq)]
pub(super) struct Picture {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
    pub(super) fn new(width: usize, pixels: Vec<[u8; 3]>) -> Self {
        Self { width, pixels }
    }

    /// One or more frames, each below the last.
    pub(super) fn from_frames(pixels: Vec<[u8; 3]>) -> Result<Self> {
        let count = pixels.len();
        ensure!(count > 0 && count.is_multiple_of(WIDTH * HEIGHT), "{count} pixels are no frames");
        Ok(Self { width: WIDTH, pixels })
    }

    /// One frame, from a TGA file of 24 bits without compression.
    pub(super) fn from_targa(file: &[u8]) -> Result<Self> {
        // After the header come BGR pixels, from the bottom row up.
        let pixels = file.get(18..18 + 3 * WIDTH * HEIGHT).context("the TGA file is cut short")?;
        let rows = pixels.as_chunks().0.chunks(WIDTH).rev();
        Self::from_frames(rows.flatten().map(|&[b, g, r]| [r, g, b]).collect())
    }

    /// Single frames, side by side in rows of equal length.
    pub(super) fn sheet(rows: &[Vec<&Self>]) -> Self {
        let mut pixels = Vec::new();
        for (row, y) in rows.iter().flat_map(|row| (0..HEIGHT).map(move |y| (row, y))) {
            row.iter().for_each(|frame| pixels.extend(&frame.pixels[y * WIDTH..][..WIDTH]));
        }
        Self { width: WIDTH * rows[0].len(), pixels }
    }

    /// Paints over the first rows, in the colour with which the next one starts.
    pub(super) fn without_caption(mut self, rows: usize) -> Self {
        let (caption, rest) = self.pixels.split_at_mut(rows * self.width);
        caption.fill(rest[0]);
        self
    }

    pub(super) fn is_black(&self) -> bool {
        self.pixels.iter().all(|&pixel| pixel == [0; 3])
    }

    /// Whether it has one colour.
    pub(super) fn is_plain(&self) -> bool {
        self.pixels.iter().all(|pixel| *pixel == self.pixels[0])
    }

    /// The percentage of pixels that disagree.
    pub(super) fn difference(&self, other: &Self) -> f64 {
        if self.pixels.len() != other.pixels.len() {
            return 100.0;
        }
        let differs = |(a, b): &(&[u8; 3], &[u8; 3])| {
            a != b && a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) > TOLERANCE)
        };
        let count = self.pixels.iter().zip(&other.pixels).filter(differs).count();
        100.0 * count as f64 / self.pixels.len() as f64
    }

    pub(super) fn save(&self, path: &Path) -> Result<()> {
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        let height = self.pixels.len() / self.width;
        let mut encoder = png::Encoder::new(file, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pixels_beyond_the_tolerance_count() {
        let grey = Picture::from_frames(vec![[100; 3]; WIDTH * HEIGHT]).unwrap();
        let mut other = Picture::from_frames(vec![[108, 92, 100]; WIDTH * HEIGHT]).unwrap();
        assert_eq!(grey.difference(&other), 0.0);
        other.pixels[..WIDTH * HEIGHT / 4].fill([100, 100, 109]);
        assert_eq!(grey.difference(&other), 25.0);
        let longer = Picture::from_frames(vec![[100; 3]; 2 * WIDTH * HEIGHT]).unwrap();
        assert_eq!(grey.difference(&longer), 100.0);
    }
}
