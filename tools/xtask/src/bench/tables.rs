//! The figures as Markdown tables, aligned so that they also read well in a terminal.

use super::figures::{LATER, Line, Measure, Series};

/// A line for each measure and target.
pub(super) fn summary(figures: &[Series]) -> String {
    let header = ["Measure", "Against", "Ratio", "Later programs", "Target", "Met"];
    let mut rows = vec![header.map(String::from).into()];
    let verdict = |met| String::from(if met { "yes" } else { "**no**" });
    for series in figures {
        let Measure { title, peer, mean, each, surplus, .. } = *series.measure;
        if let Some((limit, worst)) = surplus.zip(series.lines.iter().map(Line::surplus).max()) {
            let [title, met] = [format!("{title}, worst"), verdict(worst <= limit)];
            rows.push(vec![
                title,
                peer.into(),
                format!("+{worst}"),
                String::new(),
                format!("+{limit}"),
                met,
            ]);
        }
        let kinds = [
            ("mean", mean, [false, true].map(|later| series.mean(later))),
            ("worst", each, [false, true].map(|later| series.worst(later))),
        ];
        for (kind, limit, ratios) in kinds {
            let Some(limit) = limit else { continue };
            let met = ratios.iter().flatten().all(|&ratio| ratio <= limit);
            let [first, later] =
                ratios.map(|ratio| ratio.map_or(String::new(), |r| format!("{r:.3}")));
            rows.push(vec![
                format!("{title}, {kind}"),
                peer.into(),
                first,
                later,
                limit.to_string(),
                verdict(met),
            ]);
        }
    }
    table(&rows)
}

/// A table for each kind of subject, with the later programs apart.
pub(super) fn details(figures: &[Series]) -> String {
    let groups = figures.chunk_by(|a, b| a.measure.subject == b.measure.subject);
    let tables = groups.flat_map(|group| [false, true].map(|later| side_by_side(group, later)));
    tables.flatten().collect::<Vec<_>>().join("\n")
}

fn side_by_side(group: &[Series], later: bool) -> Option<String> {
    let subject = group[0].measure.subject;
    let subject = if later { format!("Later {}", subject.to_lowercase()) } else { subject.into() };
    let mut rows = vec![vec![subject]];
    rows[0].extend(group.iter().map(|of| format!("{} / {}", of.measure.title, of.measure.peer)));
    for Line { name, .. } in &group[0].lines {
        if name.starts_with(LATER) == later {
            let cells = group.iter().map(|series| {
                find(series, name).map_or(String::new(), |line| cell(series.measure, line))
            });
            rows.push([name.trim_start_matches(LATER).into()].into_iter().chain(cells).collect());
        }
    }
    (rows.len() > 1).then(|| table(&rows))
}

fn cell(measure: &Measure, line @ &Line { ours, peer, ratio, .. }: &Line) -> String {
    let counts = format!("{} / {}", grouped(ours), grouped(peer));
    match measure.surplus {
        Some(limit) if line.surplus() > limit => format!("**{counts}**"),
        None if ours != peer => format!("{counts}: {ratio:.2}"),
        _ => counts,
    }
}

/// Each of our own figures that differs between two builds.
pub(super) fn changes(before: &[Series], after: &[Series]) -> String {
    let mut rows = vec![["Changed", "Before", "Now", "Now / before"].map(String::from).into()];
    for (before, after) in before.iter().zip(after) {
        for now in &after.lines {
            let Some(old) = find(before, &now.name).filter(|old| old.ours != now.ours) else {
                continue;
            };
            let name = format!("{}, {}", after.measure.title, now.name);
            let ratio = format!("{:.3}", now.ours as f64 / old.ours as f64);
            rows.push(vec![name, grouped(old.ours), grouped(now.ours), ratio]);
        }
    }
    table(&rows)
}

fn find<'a>(series: &'a Series, name: &str) -> Option<&'a Line> {
    series.lines.iter().find(|line| line.name == name)
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// The first row is the header. All columns but the first are aligned to the right.
fn table(rows: &[Vec<String>]) -> String {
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
    use super::super::figures::WORK;
    use super::*;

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
