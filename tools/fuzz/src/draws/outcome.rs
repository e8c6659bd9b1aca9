//! What a case leaves behind, as expected and as found.

use super::case::{Case, DEPTH, SLOTS, STENCIL};
use super::interval::Interval;

#[derive(Default)]
pub(super) struct Outcome<Code> {
    /// For each slot that has a format: the codes of each sample of each pixel, row by row.
    pub images: [Vec<[Code; 4]>; SLOTS],
    /// The same for the images that are resolved to.
    pub resolved: [Vec<[Code; 4]>; SLOTS],
    /// For each pixel, 1 if a fragment shader has marked it.
    pub marks: Vec<Code>,
    /// The samples that passed, in each pass with a query.
    pub counts: Vec<u64>,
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
    let (formats, width) = (case.frame.formats(), case.frame.size[0] as usize);
    let place = |pixel: usize| (pixel % width, pixel / width);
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
    match found.counts == expected.counts {
        true => Ok(()),
        false => Err(format!("queries count {:?} and not {:?}", found.counts, expected.counts)),
    }
}
