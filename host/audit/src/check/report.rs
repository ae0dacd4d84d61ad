//! The report as text.

use std::fmt::{self, Display, Formatter};

use roundpen_core::config::Size;

use super::{CheckReport, Status};

impl Display for CheckReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for it in &self.checks {
            let status = match it.status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Failed => "FAILED",
            };
            writeln!(f, "{}", format!("{status:<10}{:<28}{}", it.name, it.detail).trim_end())?;
        }
        let percent = |used: f64, limit: f64| format!("{:.2}%", 100.0 * used / limit);
        let fuel = percent(self.usage.peak_fuel as f64, self.fuel_limit as f64);
        writeln!(f, "\nfuel      at most {}, {fuel} of {}", self.usage.peak_fuel, self.fuel_limit)?;
        let memory = percent(self.usage.peak_memory as f64, self.memory_limit as f64);
        let mebibytes = self.usage.peak_memory as f64 / f64::from(1 << 20);
        write!(f, "memory    at most {mebibytes:.1} MiB, {memory} of {}", Size(self.memory_limit))?;
        if let (Some(start), Some(episode)) = (self.start_seconds, self.episode_seconds) {
            write!(
                f,
                "\ntime      {:.2} ms to start, {:.2} ms for the ordinary episode",
                start * 1e3,
                episode * 1e3
            )?;
        }
        Ok(())
    }
}
