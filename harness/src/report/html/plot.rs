//! Lays out the plot of what a growing stack held after each cycle.

use serde::Serialize;

use crate::finding::Curve;
use crate::text;

/// The style has a colour for this many lines.
const MAX_LINES: usize = 5;
const MAX_CYCLE_LABELS: usize = 12;
/// A line with more points than this shows no dots.
const MAX_DOTS: usize = 50;
/// The edges of the area for the lines, in the units of the `viewBox` in parts.html.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 545.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = 152.0;

#[derive(Serialize)]
pub struct Plot<'a> {
    caption: &'static str,
    left: f64,
    right: f64,
    /// The horizontal rules.
    levels: Vec<Mark>,
    cycles: Vec<Mark>,
    lines: Vec<Line<'a>>,
    lines_left_out: usize,
}

/// A label at some distance along an axis.
#[derive(Serialize)]
struct Mark {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Line<'a> {
    test: &'a str,
    /// The attribute `points` of a `polyline`.
    points: String,
    dots: Vec<Dot>,
}

#[derive(Serialize)]
struct Dot {
    x: f64,
    y: f64,
    words: String,
}

/// The ranges of both axes.
struct Scale {
    cycles: usize,
    top: u64,
}

impl Scale {
    fn x(&self, index: usize) -> f64 {
        (LEFT + (RIGHT - LEFT) * index as f64 / (self.cycles - 1) as f64).round()
    }

    fn y(&self, amount: u64) -> f64 {
        (BOTTOM - (BOTTOM - TOP) * amount as f64 / self.top as f64).round()
    }
}

impl<'a> Plot<'a> {
    /// Returns `None` if there is no line to draw.
    pub fn of(curves: &'a [Curve]) -> Option<Self> {
        let has_sizes = curves.iter().any(Curve::has_sizes);
        let alike = curves.iter().filter(|curve| curve.has_sizes() == has_sizes);
        let shown: Vec<&Curve> = alike.take(MAX_LINES).collect();
        let cycles = shown.iter().map(|curve| curve.amounts().len()).max()?;
        let most = *shown.iter().flat_map(|curve| curve.amounts()).max()?;
        if cycles < 2 {
            return None;
        }
        // A power of two has round quarters in every binary unit.
        let step = most.div_ceil(4).next_power_of_two();
        let steps = most.div_ceil(step).max(1);
        let scale = Scale {
            cycles,
            top: step.saturating_mul(steps),
        };
        let levels = (0..=steps).map(|index| {
            let amount = step.saturating_mul(index);
            Mark {
                at: scale.y(amount),
                label: level_label(amount, has_sizes),
            }
        });
        let labelled = (0..cycles).step_by(cycles.div_ceil(MAX_CYCLE_LABELS));
        let cycle_marks = labelled.map(|index| Mark {
            at: scale.x(index),
            label: (index + 1).to_string(),
        });
        Some(Self {
            caption: if has_sizes {
                "Live bytes after each cycle"
            } else {
                "Live handles after each cycle"
            },
            left: LEFT,
            right: RIGHT,
            levels: levels.collect(),
            cycles: cycle_marks.collect(),
            lines: shown.iter().map(|curve| line(curve, &scale)).collect(),
            lines_left_out: curves.len() - shown.len(),
        })
    }
}

fn line<'a>(curve: &'a Curve, scale: &Scale) -> Line<'a> {
    let unit = if curve.has_sizes() { "byte" } else { "handle" };
    let mut points = Vec::new();
    let mut dots = Vec::new();
    for (index, &amount) in curve.amounts().iter().enumerate() {
        let (x, y) = (scale.x(index), scale.y(amount));
        points.push(format!("{x},{y}"));
        if scale.cycles <= MAX_DOTS {
            let words = format!("{} after cycle {}", text::count(amount, unit), index + 1);
            dots.push(Dot { x, y, words });
        }
    }
    // The page cuts long texts, and the plot is too narrow to show more.
    let thinned = points.iter().step_by(points.len().div_ceil(400).max(1));
    Line {
        test: &curve.test,
        points: Vec::from_iter(thinned.map(String::as_str)).join(" "),
        dots,
    }
}

fn level_label(amount: u64, has_sizes: bool) -> String {
    if !has_sizes || amount == 0 {
        return amount.to_string();
    }
    for (unit, shift) in [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)] {
        if amount.trailing_zeros() >= shift {
            return format!("{} {unit}", amount >> shift);
        }
    }
    format!("{amount} B")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn curve(bytes: &[u64]) -> Curve {
        Curve {
            bytes: bytes.to_vec(),
            objects: vec![1; bytes.len()],
            ..Curve::default()
        }
    }

    #[test]
    fn the_line_spans_the_plot_and_the_levels_are_round() {
        let curves = [curve(&[0, 1536, 3072])];
        let plot = Plot::of(&curves).unwrap();
        let labels: Vec<&str> = plot.levels.iter().map(|mark| &*mark.label).collect();
        assert_eq!(labels, ["0", "1 KiB", "2 KiB", "3 KiB"]);
        assert_eq!(plot.lines[0].points, "70,152 308,82 545,12");
    }

    #[test]
    fn any_stored_curve_can_be_shown() {
        assert!(Plot::of(&[]).is_none());
        assert!(Plot::of(&[curve(&[])]).is_none());
        assert!(Plot::of(&[curve(&[7])]).is_none());
        assert!(Plot::of(&[curve(&[0, 0]), curve(&[])]).is_some());
        assert!(Plot::of(&[curve(&[0, u64::MAX])]).is_some());
    }
}
