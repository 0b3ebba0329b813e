//! How many times as fast as each peer rightshape is, as one SVG chart.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

const WIDTH: f64 = 760.0;
const LABEL_WIDTH: f64 = 380.0;
/// Room for the figure after the longest bar.
const MARGIN: f64 = 56.0;
const TOP: f64 = 44.0;
const ROW: f64 = 28.0;
const TICKS: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];

pub struct Ratios {
    /// A model's ratios depend much on these, so each has bars of its own.
    kernels: &'static str,
    /// Each ratio under its label, in the order of the chart.
    bars: Map<String, Value>,
}

impl Ratios {
    pub fn new(kernels: &'static str) -> Self {
        Self { kernels, bars: Map::new() }
    }

    pub fn add(&mut self, work: &str, peer: &str, ratio: f64) {
        self.add_bar(&format!("{work}, {}", self.kernels), peer, ratio);
    }

    fn add_bar(&mut self, work: &str, peer: &str, ratio: f64) {
        println!("{work}: {ratio:.2} times as fast as {peer}");
        self.bars.insert(format!("{work}, against {peer}"), ((ratio * 100.0).round() / 100.0).into());
    }

    /// From the last line of `maskbench --json`.
    pub fn add_masks(&mut self, output: &Path) -> Result<()> {
        let text = std::fs::read_to_string(output).with_context(|| output.display().to_string())?;
        let engines: Value = serde_json::from_str(text.lines().last().unwrap_or_default())?;
        for measure in ["mean", "p99"] {
            let time = |engine: &str| {
                let micros = engines[engine]["mask_us"][measure].as_f64();
                micros.with_context(|| format!("{} has no times of {engine}", output.display()))
            };
            self.add_bar(&format!("Token mask, {measure}"), "llguidance", time("llguidance")? / time("rightshape")?);
        }
        Ok(())
    }

    /// The figures are kept beside the chart, so that a run of some parts leaves the others' bars.
    pub fn draw(self, chart: &Path) -> Result<()> {
        let figures = chart.with_extension("json");
        let mut all: Map<String, Value> = Map::new();
        if figures.exists() {
            all = serde_json::from_slice(&std::fs::read(&figures)?)?;
        }
        all.extend(self.bars);
        std::fs::write(&figures, serde_json::to_string_pretty(&all)? + "\n")?;
        let bars: Vec<_> = all.iter().filter_map(|(label, ratio)| Some((label.as_str(), ratio.as_f64()?))).collect();
        Ok(std::fs::write(chart, svg(&bars)?)?)
    }
}

fn svg(bars: &[(&str, f64)]) -> Result<String, std::fmt::Error> {
    let largest = bars.iter().map(|(_, ratio)| *ratio).fold(2.0, f64::max);
    let x_of = |ratio: f64| LABEL_WIDTH + (WIDTH - LABEL_WIDTH - MARGIN) * ratio.ln() / largest.ln();
    let bottom = TOP + ROW * bars.len() as f64;
    let height = bottom + ROW;

    let mut svg = String::new();
    writeln!(
        svg,
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">Times as fast as the peer, on the same work (logarithmic scale)</text>"##
    )?;
    for tick in TICKS.into_iter().filter(|tick| *tick <= largest) {
        let (x, y) = (x_of(tick), bottom + 16.0);
        writeln!(svg, r##"<path d="M{x:.0} {TOP}V{bottom}" stroke="#d1d9e0"/>"##)?;
        writeln!(svg, r##"<text x="{x:.0}" y="{y}" text-anchor="middle" fill="#59636e">{tick}×</text>"##)?;
    }
    for (index, (label, ratio)) in bars.iter().enumerate() {
        let (top, end) = (TOP + ROW * index as f64 + 5.0, x_of(*ratio));
        let (baseline, after) = (top + 14.0, end.max(LABEL_WIDTH) + 6.0);
        writeln!(svg, r#"<text x="{}" y="{baseline}" text-anchor="end">{label}</text>"#, LABEL_WIDTH - 10.0)?;
        writeln!(svg, r##"<path d="M{LABEL_WIDTH} {top}H{end:.0}v18H{LABEL_WIDTH}z" fill="#2f6fb3"/>"##)?;
        writeln!(svg, r#"<text x="{after:.0}" y="{baseline}" font-weight="bold">{ratio:.1}×</text>"#)?;
    }
    Ok(svg + "</svg>\n")
}
