//! A bar chart, in SVG, of Embla's costs as shares of Mesa's.

use super::figures::{self, Series};

const LEFT: f64 = 290.0;
/// The length of Mesa's bar.
const WHOLE: f64 = 360.0;
const TOP: f64 = 58.0;
const STEP: f64 = 24.0;

struct Bar {
    label: String,
    ratio: f64,
    target: f64,
}

/// `subject` is what costs so much.
pub(super) fn svg(subject: &str, all: &[Series]) -> String {
    let bars: Vec<Bar> = all.iter().flat_map(bars).collect();
    let (bottom, mesa) = (TOP + STEP * bars.len() as f64, LEFT + WHOLE);
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {}" font-family="sans-serif" font-size="13">"#,
            bottom + 12.0
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        format!(
            r#"<text x="12" y="24" font-size="15" font-weight="bold">{subject}: Embla's cost as a share of Mesa's, on the model</text>"#
        ),
        r##"<text x="12" y="43" fill="#555">Shorter is better. A tick marks the target.</text>"##
            .into(),
        format!(
            r##"<text x="{mesa}" y="{}" text-anchor="end" fill="#555">Mesa: 1</text>"##,
            TOP - 6.0
        ),
    ];
    for (nth, Bar { label, ratio, target }) in bars.iter().enumerate() {
        let (y, length) = (TOP + STEP * nth as f64, WHOLE * ratio.min(1.0));
        let (text, tick) = (y + 13.0, LEFT + WHOLE * target);
        parts.extend([
            format!(r#"<text x="{}" y="{text}" text-anchor="end">{label}</text>"#, LEFT - 8.0),
            format!(r##"<rect x="{LEFT}" y="{y}" width="{WHOLE}" height="17" fill="#e4e4e4"/>"##),
            format!(
                r##"<rect x="{LEFT}" y="{y}" width="{length:.1}" height="17" fill="#2a6fb0"/>"##
            ),
            format!(r#"<path d="M{tick:.1} {}v21" stroke="black" stroke-width="2"/>"#, y - 2.0),
            format!(r#"<text x="{}" y="{text}">{ratio:.2}</text>"#, mesa + 10.0),
        ]);
    }
    parts.join("\n") + "\n</svg>\n"
}

fn bars(series: &Series) -> Vec<Bar> {
    let measure = series.measure;
    if measure.mean.is_some() {
        let bar = |(later, suffix)| {
            Some(Bar {
                label: format!("{}{suffix}", measure.title),
                ratio: series.mean(later)?,
                target: measure.mean_limit(later)?,
            })
        };
        return [(false, ""), (true, ", later programs")].into_iter().filter_map(bar).collect();
    }
    let shown = [&figures::DRAW, &figures::OBJECT, &figures::TRAFFIC].contains(&measure);
    let bar = |line: &figures::Line| {
        let label = format!("{}: {}", measure.subject, line.name);
        Some(Bar { label, ratio: line.ratio, target: measure.each.filter(|_| shown)? })
    };
    series.lines.iter().filter_map(bar).collect()
}
