//! The results, as a Markdown table.

/// Repeated measurements of one thing.
#[derive(Clone, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median of the per-round ratios, which stays stable when the machine's speed changes between rounds.
    pub fn times(&self, other: &Self) -> f64 {
        Self(self.0.iter().zip(&other.0).map(|(one, other)| one / other).collect()).median()
    }

    fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }
}

impl From<f64> for Samples {
    fn from(only: f64) -> Self {
        Self(vec![only])
    }
}

#[derive(Default)]
pub struct Table(Vec<String>);

impl Table {
    pub fn add(&mut self, measure: &str, samples: &Samples, unit: &str, comparison: &str) {
        let (least, most) = (samples.quantile(0.0), samples.quantile(1.0));
        let range = if samples.0.len() > 1 { format!("{}–{}", rounded(least), rounded(most)) } else { String::new() };
        let row = format!("| {measure} | {} {unit} | {range} | {comparison} |", rounded(samples.median()));
        eprintln!("  {row}");
        self.0.push(row);
    }

    pub fn print(&self) {
        println!("| Measure | Median | Range | Comparison |\n|---|---|---|---|\n{}", self.0.join("\n"));
    }
}

fn rounded(value: f64) -> String {
    let decimals = [100.0, 10.0].into_iter().filter(|step| value != 0.0 && value.abs() < *step).count();
    format!("{value:.decimals$}")
}
