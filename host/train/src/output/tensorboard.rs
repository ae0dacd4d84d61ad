//! Metrics as TensorBoard's event files. A few scalars need no protobuf library.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::Metrics;

static CRC32C: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);
const PREFIX: &str = "events.out.tfevents.";
/// A record's length and its checksum come before an event, and that one's checksum after it.
const HEADER_BYTES: usize = 12;
const FOOTER_BYTES: usize = 4;

pub(crate) struct EventWriter(File);

impl EventWriter {
    /// Begins a new file, and cuts from the earlier ones what came after the step `kept`.
    pub fn open(folder: &Path, kept: Option<u64>) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut earlier = 0;
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                let length = length_up_to(&fs::read(entry.path())?, kept);
                File::options().write(true).open(entry.path())?.set_len(length as u64)?;
                earlier += 1;
            }
        }
        // Readers take the files in the order of their names.
        let name = format!("{PREFIX}{:.0}.roundpen.{earlier:04}", now().floor());
        let events = Self(File::options().append(true).create(true).open(folder.join(name))?);
        events.append(0, &delimited(3, b"brain.Event:2"))?;
        Ok(events)
    }

    pub fn write(&self, step: u64, metrics: &Metrics) -> io::Result<()> {
        let scalars = metrics.iter().filter_map(|(name, value)| {
            let value = (value.as_f64()? as f32).to_le_bytes();
            Some(delimited(
                1,
                &[&delimited(1, name.as_bytes())[..], &[2 << 3 | 5], &value].concat(),
            ))
        });
        self.append(step, &delimited(5, &scalars.flatten().collect::<Vec<_>>()))
    }

    fn append(&self, step: u64, content: &[u8]) -> io::Result<()> {
        let event =
            [&[1 << 3 | 1], &now().to_le_bytes()[..], &[2 << 3], &varint(step), content].concat();
        let length = (event.len() as u64).to_le_bytes();
        (&self.0).write_all(&[&length[..], &checksum(&length), &event, &checksum(&event)].concat())
    }
}

/// How many bytes the whole records take that come before the first with a step after `kept`.
fn length_up_to(bytes: &[u8], kept: Option<u64>) -> usize {
    let length_of_first = |rest: &[u8]| {
        let length = usize::try_from(u64::from_le_bytes(*rest.first_chunk()?)).ok()?;
        let (event, after) = rest.get(HEADER_BYTES..)?.split_at_checked(length)?;
        // The step comes after the time and two keys.
        let digits = event.get(10..)?.split_inclusive(|byte| byte & 0x80 == 0).next()?;
        let step = digits.iter().rev().fold(0, |step, byte| step << 7 | u64::from(byte & 0x7f));
        (after.starts_with(&checksum(event)) && step <= kept?)
            .then_some(HEADER_BYTES + length + FOOTER_BYTES)
    };
    let mut end = 0;
    while let Some(length) = length_of_first(&bytes[end..]) {
        end += length;
    }
    end
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    CRC32C.checksum(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
}

fn delimited(field: u8, bytes: &[u8]) -> Vec<u8> {
    [&[field << 3 | 2], &varint(bytes.len() as u64)[..], bytes].concat()
}

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}
