//! Cuts a failing case down, one change at a time, for as long as it still fails.

use ash::vk;

use super::case::{Case, DEPTH, Draw, SLOTS, Step};
use super::settings::Settings;
use super::valid::make_valid;

/// `check` describes a case's failure. Gives the smallest case that was found, with its failure.
pub(super) fn shrink(
    mut case: Case,
    mut failure: String,
    mut check: impl FnMut(&Case) -> Option<String>,
) -> (Case, String) {
    // After a success the list is made anew, and is taken up at the same place.
    let (mut next, mut shrunk) = (0, false);
    let mut candidates = smaller(&case);
    loop {
        match candidates.get(next) {
            None if !shrunk => return (case, failure),
            None => (next, shrunk) = (0, false),
            Some(candidate) => match check(candidate) {
                Some(new) => {
                    (case, failure, shrunk) = (candidate.clone(), new, true);
                    candidates = smaller(&case);
                }
                None => next += 1,
            },
        }
    }
}

/// Valid cases that are one change simpler, with the largest changes first.
fn smaller(case: &Case) -> Vec<Case> {
    let mut list = Candidates { case, all: Vec::new() };
    for (nth, pass) in case.passes.iter().enumerate() {
        list.add(|case| _ = case.passes.remove(nth));
        (0..pass.steps.len()).for_each(|i| list.add(|case| _ = case.passes[nth].steps.remove(i)));
    }
    for slot in 0..case.frame.colors.len() {
        list.add(|case| case.frame.colors[slot] = None);
        list.add(|case| {
            case.frame.colors[slot].iter_mut().for_each(|it| *it = vk::Format::R8G8B8A8_UNORM)
        });
    }
    list.plainer(|case| &mut case.frame);
    for axis in 0..2 {
        list.add(|case| case.frame.size[axis] /= 2);
    }
    for (nth, pass) in case.passes.iter().enumerate() {
        list.plainer(|case| &mut case.passes[nth].scope);
        (0..SLOTS).for_each(|slot| list.plainer(|case| &mut case.passes[nth].attachments[slot]));
        for (place, step) in pass.steps.iter().enumerate() {
            if let Step::Draw(draw) = step {
                list.simplify_draw(draw, (nth, place));
            }
        }
    }
    list.all
}

struct Candidates<'a> {
    case: &'a Case,
    all: Vec<Case>,
}

impl Candidates<'_> {
    fn add(&mut self, change: impl FnOnce(&mut Case)) {
        let mut case = self.case.clone();
        change(&mut case);
        make_valid(&mut case);
        if case != *self.case && !self.all.contains(&case) {
            self.all.push(case);
        }
    }

    fn plainer<T: Settings>(&mut self, part: impl Fn(&mut Case) -> &mut T) {
        for plainer in part(&mut self.case.clone()).plainer() {
            self.add(|case| *part(case) = plainer);
        }
    }

    fn simplify_draw(&mut self, draw: &Draw, at: (usize, usize)) {
        fn find(case: &mut Case, (pass, step): (usize, usize)) -> &mut Draw {
            let Step::Draw(draw) = &mut case.passes[pass].steps[step] else { unreachable!() };
            draw
        }
        let count = draw.vertices.len();
        for run in (1..=draw.assembly().0).rev() {
            for start in (0..count).step_by(run) {
                self.add(|case| _ = find(case, at).vertices.drain(start..count.min(start + run)));
            }
        }
        self.plainer(|case| &mut find(case, at).front);
        if draw.front.tessellation.is_some() {
            self.plainer(|case| find(case, at).front.tessellation.get_or_insert_default());
        }
        if draw.front.geometry.is_some() {
            self.plainer(|case| find(case, at).front.geometry.get_or_insert_default());
        }
        self.plainer(|case| &mut find(case, at).shaders);
        self.plainer(|case| &mut find(case, at).fixed);
        self.plainer(|case| &mut find(case, at).state);
        self.plainer(|case| &mut find(case, at).call);
        (0..DEPTH).for_each(|slot| self.plainer(|case| &mut find(case, at).blends[slot]));
        (0..2).for_each(|face| self.plainer(|case| &mut find(case, at).stencil[face]));
        for nth in (0..count).filter(|&nth| draw.vertices[nth].is_some()) {
            self.plainer(|case| find(case, at).vertices[nth].get_or_insert_default());
        }
    }
}
