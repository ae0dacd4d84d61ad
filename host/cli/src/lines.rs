//! The rows that a command-line argument names, one at a time.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use roundpen_data::{DataConfig, Purpose, Row, Rows};

#[derive(Args, Default)]
pub struct Fields {
    /// Gives each row a column from another place in it, such as completion=response or answer=answers.text[0].
    #[arg(long, value_name = "NAME=PLACE", value_parser = name_and_place)]
    field: Vec<(String, String)>,
    /// Whether a table's cell such as 0,5 or 1.250 is a number with a decimal comma.
    #[arg(long, value_name = "BOOL")]
    decimal_comma: Option<bool>,
}

fn name_and_place(written: &str) -> Result<(String, String), &'static str> {
    let (name, place) = written.split_once('=').ok_or("write it as name=place")?;
    Ok((name.trim().into(), place.trim().into()))
}

pub struct InputRow {
    /// The file, and the number of the line or row.
    pub place: String,
    pub row: Result<Row>,
    /// About how many bytes have been read with it.
    pub end: u64,
    /// The folder of the run, if these are its traces.
    pub run: Option<Arc<Path>>,
}

pub struct InputRows(Rows, Option<Arc<Path>>);

impl InputRows {
    /// Any data, standard input for `-`, or the traces of a run's folder.
    pub fn open(path: &Path, fields: &Fields) -> Result<Self> {
        let traces = path.join("traces");
        let mut config = DataConfig::of(if traces.is_dir() { &traces } else { path });
        config.fields.extend(fields.field.iter().cloned());
        config.decimal_comma = fields.decimal_comma;
        let whole = std::path::absolute(path)?;
        let run = whole.ancestors().take(3).find(|folder| folder.join("traces").is_dir());
        Ok(Self(Rows::open(&mut config, Purpose::Any)?, run.map(Arc::from)))
    }

    /// How many bytes there are, if that is known.
    pub fn bytes(&self) -> Option<u64> {
        self.0.total_bytes()
    }
}

impl Iterator for InputRows {
    type Item = Result<InputRow>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|(place, row)| InputRow {
            place: place.to_string(),
            row: row.map_err(Into::into),
            end: self.0.read_bytes(),
            run: self.1.clone(),
        }))
    }
}
