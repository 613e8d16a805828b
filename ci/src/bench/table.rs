//! The results, printed as Markdown while they come in.

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// Shown for scale.
    None,
}

pub struct Table {
    misses: usize,
}

impl Table {
    pub fn start() -> Self {
        println!("| What | Measured | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|");
        Self { misses: 0 }
    }

    /// A figure whose target is on the figure itself.
    pub fn figure(&mut self, what: &str, value: f64, unit: &str, target: Target) {
        let verdict = self.judge(value, target, &format!(" {unit}"));
        println!("| {what} | {} {unit} | | | {verdict} |", rounded(value));
    }

    /// A figure whose target is on its ratio to a named baseline in the same unit.
    pub fn ratio(&mut self, what: &str, value: f64, unit: &str, (name, baseline): (&str, f64), target: Target) {
        let (ratio, verdict) = (rounded(value / baseline), self.judge(value / baseline, target, "×"));
        println!(
            "| {what} | {} {unit} | {} {unit}, {name} | {ratio}× | {verdict} |",
            rounded(value),
            rounded(baseline)
        );
    }

    pub fn not_run(&mut self, part: &str, error: &anyhow::Error) {
        self.misses += 1;
        println!("| {part} | {} | | | | NOT RUN |", format!("{error:#}").replace('\n', " "));
    }

    pub fn all_met(&self) -> bool {
        self.misses == 0
    }

    fn judge(&mut self, value: f64, target: Target, unit: &str) -> String {
        let (sign, limit, is_met) = match target {
            Target::AtMost(limit) => ("≤", limit, value <= limit),
            Target::AtLeast(limit) => ("≥", limit, value >= limit),
            Target::None => return " | ".to_owned(),
        };
        self.misses += usize::from(!is_met);
        format!("{sign} {limit}{unit} | {}", if is_met { "met" } else { "MISSED" })
    }
}

fn rounded(value: f64) -> String {
    format!(
        "{value:.*}",
        if value >= 100.0 {
            0
        } else if value >= 10.0 {
            1
        } else {
            2
        }
    )
}
