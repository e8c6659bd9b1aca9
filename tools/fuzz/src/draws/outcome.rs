//! What a case leaves behind, as expected and as found.

use super::case::{Case, DEPTH, SLOTS, STENCIL};
use super::interval::Interval;

#[derive(Default)]
pub(super) struct Outcome<Code> {
    /// For each slot that has a format: the codes of each sample of each pixel, row by row and layer by layer.
    pub images: [Vec<[Code; 4]>; SLOTS],
    /// The same for the images that are resolved to.
    pub resolved: [Vec<[Code; 4]>; SLOTS],
    /// For each pixel, 1 if a fragment shader has marked it.
    pub marks: Vec<Code>,
    /// The samples that passed, in each pass with a query.
    pub counts: Vec<u64>,
    /// For each draw with transform feedback.
    pub captures: Vec<Capture>,
}

pub(super) struct Capture {
    /// The primitives that were written and that needed room, and the counter's bytes.
    pub counts: [u32; 3],
    pub words: Vec<u32>,
}

pub(super) type Expected = Outcome<Interval>;
pub(super) type Found = Outcome<f64>;

/// The seed of the noise that a single-sampled image starts with.
pub(super) fn noise_seed(slot: usize) -> u64 {
    slot as u64
}

/// Describes the first difference.
pub(super) fn compare(case: &Case, expected: &Expected, found: &Found) -> Result<(), String> {
    let kinds = [
        ("", case.frame.samples, &expected.images, &found.images),
        ("resolved ", 1, &expected.resolved, &found.resolved),
    ];
    let (formats, [width, height]) = (case.frame.formats(), case.frame.size.map(|it| it as usize));
    let place = |pixel: usize| (pixel % width, pixel / width % height, pixel / width / height);
    for (kind, samples, expected, found) in kinds {
        for (slot, format) in formats.iter().enumerate() {
            let Some(format) = format else { continue };
            let (expected, found) = (&expected[slot], &found[slot]);
            assert_eq!(expected.len(), found.len());
            let mut wrong = (0..found.len()).filter(|&at| {
                !format.channels().all(|it| format.accepts(it, expected[at][it], found[at][it]))
            });
            let Some(at) = wrong.next() else { continue };
            let name = match slot {
                DEPTH => "depth".into(),
                STENCIL => "stencil".into(),
                _ => format!("colour {slot}"),
            };
            let channels = ..format.channels().count();
            return Err(format!(
                "{kind}{name} at {:?}, sample {}, is {:?} and not {:?}; {} more are wrong",
                place(at / samples),
                at % samples,
                &found[at][channels],
                &expected[at][channels],
                wrong.count()
            ));
        }
    }
    if let Some(at) =
        (0..found.marks.len()).find(|&at| !expected.marks[at].contains(found.marks[at]))
    {
        return Err(format!("the mark at {:?} is {}", place(at), found.marks[at]));
    }
    for (nth, (expected, found)) in expected.captures.iter().zip(&found.captures).enumerate() {
        if found.counts != expected.counts {
            return Err(format!(
                "capture {nth} counts {:?} and not {:?}",
                found.counts, expected.counts
            ));
        }
        let mut words = found.words.iter().zip(&expected.words).enumerate();
        if let Some((at, (found, expected))) = words.find(|(_, (a, b))| a != b) {
            return Err(format!("word {at} of capture {nth} is {found:#x} and not {expected:#x}"));
        }
    }
    match found.counts == expected.counts {
        true => Ok(()),
        false => Err(format!("queries count {:?} and not {:?}", found.counts, expected.counts)),
    }
}
