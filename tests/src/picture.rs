//! RGBA8 pictures: saving, loading and comparing them.

use std::fs;
use std::io::{self, Cursor};
use std::path::Path;

use crate::{Gpu, Image};

#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub pixels: Vec<[u8; 4]>,
}

impl Gpu {
    /// Reads an RGBA8 image.
    pub fn picture(&self, image: &Image) -> Picture {
        let [width, height, _] = image.desc.size;
        Picture { width, height, pixels: self.download(image, 0) }
    }
}

impl Picture {
    pub fn pixel(&self, x: u32, y: u32) -> [u8; 4] {
        self.pixels[(y * self.width + x) as usize]
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(Cursor::new(&mut bytes), self.width, self.height);
        encoder.set_color(png::ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        fs::write(path, bytes)
    }

    /// Fails unless under 1% of the pixels differ by more than 8/255 in some channel, which leaves
    /// room for two right rasterisers to disagree at edges.
    #[track_caller]
    pub fn assert_resembles(&self, reference: &Self) {
        assert_eq!((self.width, self.height), (reference.width, reference.height));
        let first = reference.pixels[0];
        assert!(reference.pixels.iter().any(|&pixel| pixel != first), "the reference is blank");
        let differs = |(a, b): &(&[u8; 4], &[u8; 4])| (0..4).any(|i| a[i].abs_diff(b[i]) > 8);
        let different = self.pixels.iter().zip(&reference.pixels).filter(differs).count();
        if different * 100 >= self.pixels.len() {
            let folder = tempfile::tempdir().unwrap().keep();
            self.save(&folder.join("actual.png")).unwrap();
            reference.save(&folder.join("reference.png")).unwrap();
            panic!("{different} of {} pixels differ; see {}", self.pixels.len(), folder.display());
        }
    }
}
