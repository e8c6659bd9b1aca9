//! What a probe measures, and how that is judged.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    values: Vec<f64>,
    /// From the CPU. Without them, only the model can judge.
    expected: Option<Vec<f64>>,
    tolerance: f64,
    /// How many values may be further out than that.
    strays: usize,
}

fn numbers(values: impl IntoIterator<Item = impl Into<f64>>) -> Vec<f64> {
    values.into_iter().map(Into::into).collect()
}

impl Reading {
    pub(super) fn exact(
        values: impl IntoIterator<Item = impl Into<f64>>,
        expected: impl IntoIterator<Item = impl Into<f64>>,
    ) -> Self {
        let (values, expected) = (numbers(values), Some(numbers(expected)));
        Self { values, expected, tolerance: 0.0, strays: 0 }
    }

    /// Of a picture, in which two right rasterisers may disagree at edges.
    pub(super) fn picture(pixels: &[[u8; 4]]) -> Self {
        assert!(pixels.iter().any(|&pixel| pixel != pixels[0]), "the picture is blank");
        let values = numbers(pixels.as_flattened().iter().copied());
        Self { strays: values.len() / 100, values, expected: None, tolerance: 8.0 }
    }

    pub(super) fn within(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.expected.as_ref().map_or(Ok(()), |it| self.compare(it, self.tolerance, "it should be"))
    }

    pub(super) fn check_against(&self, model: &Self) -> Result<(), String> {
        // Each may be its tolerance away from the right value.
        let tolerance = self.tolerance * if self.expected.is_some() { 2.0 } else { 1.0 };
        self.compare(&model.values, tolerance, "the model has")
    }

    fn compare(&self, others: &[f64], tolerance: f64, source: &str) -> Result<(), String> {
        let (values, count) = (&self.values, others.len());
        if values.len() != count {
            return Err(format!("{} values where {source} {count}", values.len()));
        }
        let is_near = |index: usize| (values[index] - others[index]).abs() <= tolerance;
        let wrong: Vec<usize> = (0..count).filter(|&index| !is_near(index)).collect();
        match wrong.first().filter(|_| wrong.len() > self.strays) {
            None => Ok(()),
            Some(&first) => Err(format!(
                "{} of {count} values are wrong: number {first} is {} where {source} {}",
                wrong.len(),
                values[first],
                others[first]
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nan_is_never_near() {
        let reading = Reading::exact([1.5, f32::NAN], [1, 2]).within(0.5);
        let error = "1 of 2 values are wrong: number 1 is NaN where it should be 2";
        assert_eq!(reading.check(), Err(error.into()));
    }
}
