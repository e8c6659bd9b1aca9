//! The figures as Markdown tables, aligned so that they also read well in a terminal.

use super::figures::{LATER, Line, Measure, Series};

/// A line for each measure and target.
pub(super) fn summary(figures: &[Series]) -> String {
    const LATER_COLUMN: usize = 3;
    let header = ["Measure", "Against", "Ratio", "Later programs", "Target", "Met"];
    let mut rows = vec![header.map(String::from).into()];
    rows.extend(figures.iter().flat_map(verdicts));
    if rows[1..].iter().all(|row: &Vec<String>| row[LATER_COLUMN].is_empty()) {
        rows.iter_mut().for_each(|row| _ = row.remove(LATER_COLUMN));
    }
    table(&rows)
}

/// A row for each target that has a figure.
fn verdicts(series: &Series) -> Vec<Vec<String>> {
    let Measure { title, peer, mean, later_mean, each, exception, surplus, .. } = *series.measure;
    let row = |kind: &str, [first, later]: [String; 2], target: String, met: bool| {
        let verdict = if met { "yes" } else { "**no**" };
        let peer = peer.unwrap_or_default();
        vec![format!("{title}, {kind}"), peer.into(), first, later, target, verdict.into()]
    };
    let by_count =
        surplus.zip(series.lines.iter().map(Line::surplus).max()).map(|(limit, worst)| {
            row("worst", [format!("+{worst}"), String::new()], format!("+{limit}"), worst <= limit)
        });
    let kinds = [
        mean.map(|limit| {
            (
                "mean",
                [limit, later_mean.unwrap_or(limit)],
                [false, true].map(|later| series.mean(later)),
            )
        }),
        each.map(|limit| ("worst", [limit; 2], [false, true].map(|later| series.worst(later)))),
        exception
            .map(|(name, limit)| (name, [limit; 2], [series.find(name).map(|it| it.ratio), None])),
    ];
    let measured = kinds.into_iter().flatten().filter(|(.., ratios)| *ratios != [None; 2]);
    let by_ratio = measured.map(|(kind, limits @ [limit, later], ratios)| {
        let met =
            ratios.iter().zip(limits).all(|(ratio, limit)| ratio.is_none_or(|it| it <= limit));
        let cells = ratios.map(|ratio| ratio.map_or(String::new(), |it| format!("{it:.3}")));
        row(
            kind,
            cells,
            if limit == later { limit.to_string() } else { format!("{limit}; {later}") },
            met,
        )
    });
    by_count.into_iter().chain(by_ratio).collect()
}

/// A table for each kind of subject, with the later programs apart.
pub(super) fn details(figures: &[Series]) -> String {
    let figures: Vec<_> = figures.iter().filter(|series| !series.lines.is_empty()).collect();
    let groups = figures.chunk_by(|a, b| a.measure.subject == b.measure.subject);
    let tables = groups.flat_map(|group| [false, true].map(|later| side_by_side(group, later)));
    tables.flatten().collect::<Vec<_>>().join("\n")
}

fn side_by_side(group: &[&Series], later: bool) -> Option<String> {
    let subject = group[0].measure.subject;
    let subject = if later { format!("Later {}", subject.to_lowercase()) } else { subject.into() };
    let mut rows = vec![vec![subject]];
    rows[0].extend(group.iter().map(|Series { measure, .. }| match measure.peer {
        Some(peer) => format!("{} / {peer}", measure.title),
        None => measure.title.into(),
    }));
    for Line { name, .. } in &group[0].lines {
        if name.starts_with(LATER) == later {
            let cells = group.iter().map(|series| {
                series.find(name).map_or(String::new(), |line| cell(series.measure, line))
            });
            rows.push([name.trim_start_matches(LATER).into()].into_iter().chain(cells).collect());
        }
    }
    (rows.len() > 1).then(|| table(&rows))
}

fn cell(measure: &Measure, line @ &Line { ours, peer, ratio, .. }: &Line) -> String {
    let mut text = grouped(ours);
    if measure.peer.is_some() {
        text += &format!(" / {}", grouped(peer));
        if measure.surplus.is_none() && ours != peer {
            text += &format!(": {ratio:.2}");
        }
    }
    if measure.miss(line).is_some() { format!("**{text}**") } else { text }
}

/// Each of our own figures that differs between two builds.
pub(super) fn changes(before: &[Series], after: &[Series]) -> String {
    let mut rows = vec![["Changed", "Before", "Now", "Now / before"].map(String::from).into()];
    for (before, after) in before.iter().zip(after) {
        for now in &after.lines {
            let Some(old) = before.find(&now.name).filter(|old| old.ours != now.ours) else {
                continue;
            };
            let name = format!("{}, {}", after.measure.title, now.name);
            let ratio = format!("{:.3}", now.ours as f64 / old.ours as f64);
            rows.push(vec![name, grouped(old.ours), grouped(now.ours), ratio]);
        }
    }
    table(&rows)
}

pub(super) fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// The first row is the header. All columns but the first are aligned to the right.
pub(super) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let line = |cells: &[String]| {
        let padded = cells.iter().enumerate().map(|(column, cell)| match column {
            0 => format!("| {cell:<0$} ", width(0)),
            _ => format!("| {cell:>0$} ", width(column)),
        });
        padded.collect::<String>() + "|\n"
    };
    let rule = |column| "-".repeat(width(column) - 1) + if column == 0 { "-" } else { ":" };
    let rules: Vec<String> = (0..rows[0].len()).map(rule).collect();
    [&rows[0], &rules].into_iter().chain(&rows[1..]).map(|row| line(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::figures::{FRAME_READS, ROBUSTNESS, UPLOAD, WORK};
    use super::*;

    #[test]
    fn the_summary_has_a_row_for_each_target_with_a_figure() {
        let lines = vec![Line::new("RGBA8", 5, 4), Line::new("R8", 6, 4)];
        let figures = [
            Series { measure: &UPLOAD, lines },
            Series { measure: &ROBUSTNESS, lines: Vec::new() },
        ];
        assert_eq!(
            summary(&figures),
            "| Measure                      |   Against | Ratio | Target |    Met |\n\
             | ---------------------------- | --------: | ----: | -----: | -----: |\n\
             | Bundles for an upload, worst | its bytes | 1.250 |      1 | **no** |\n\
             | Bundles for an upload, R8    | its bytes | 1.500 |      2 |    yes |\n"
        );
    }

    #[test]
    fn a_miss_is_bold_and_a_count_without_a_peer_is_bare() {
        assert_eq!(cell(&UPLOAD, &Line::new("RGBA8", 6, 4)), "**6 / 4: 1.50**");
        assert_eq!(cell(&UPLOAD, &Line::new("R8", 6, 4)), "6 / 4: 1.50");
        assert_eq!(cell(&FRAME_READS, &Line::new("meshes", 1200, 0)), "1,200");
    }

    #[test]
    fn only_changed_lines_are_shown() {
        let build = |b| {
            let lines = vec![Line::new("a", 5, 9), Line::new("b", b, 9)];
            [Series { measure: &WORK, lines }]
        };
        assert_eq!(
            changes(&build(2000), &build(1005)),
            "| Changed             | Before |   Now | Now / before |\n\
             | ------------------- | -----: | ----: | -----------: |\n\
             | Bundles executed, b |  2,000 | 1,005 |        0.502 |\n"
        );
    }
}
