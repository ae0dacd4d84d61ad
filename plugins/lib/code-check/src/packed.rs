//! LiveCodeBench's private tests: Base64 of zlib of a pickle of one string. The string is cut out of
//! the pickle, which is never run.

use std::io::{Error, Read, Result};

use base64::engine::general_purpose::STANDARD;
use base64::read::DecoderReader;
use flate2::read::ZlibDecoder;

/// The string may have this many bytes, and `MAX_RATIO` more for each packed one.
const MAX_BYTES: u64 = 128 << 20;
const MAX_RATIO: u64 = 4;
/// Enough for a frame and a memo before `STOP`.
const MAX_TAIL: u64 = 16;

const PROTO: u64 = 0x80;
const FRAME: u64 = 0x95;
const SHORT_BINUNICODE: u64 = 0x8c;
const BINUNICODE: u64 = 0x58;
const BINUNICODE8: u64 = 0x8d;
const STOP: u8 = b'.';

pub fn unpack(packed: &str) -> Result<String> {
    let not_a_string = || Error::other("the pickle holds something other than one string");
    let mut pickle = ZlibDecoder::new(DecoderReader::new(packed.trim().as_bytes(), &STANDARD));
    let mut opcode = integer(&mut pickle, 1)?;
    for (header, argument) in [(PROTO, 1), (FRAME, 8)] {
        if opcode == header {
            integer(&mut pickle, argument)?;
            opcode = integer(&mut pickle, 1)?;
        }
    }
    let length = match opcode {
        SHORT_BINUNICODE => integer(&mut pickle, 1)?,
        BINUNICODE => integer(&mut pickle, 4)?,
        BINUNICODE8 => integer(&mut pickle, 8)?,
        _ => return Err(not_a_string()),
    };
    let most = MAX_BYTES + MAX_RATIO * packed.len() as u64;
    if length > most {
        let (length, most) = (length >> 20, most >> 20);
        return Err(Error::other(format!("they come to {length} MiB, and the limit is {most}")));
    }
    let (mut text, mut tail) = (vec![0; length as usize], Vec::new());
    pickle.read_exact(&mut text)?;
    // Reading to the end also has zlib verify its checksum.
    pickle.take(MAX_TAIL).read_to_end(&mut tail)?;
    if tail.last() != Some(&STOP) || tail.len() as u64 == MAX_TAIL {
        return Err(not_a_string());
    }
    String::from_utf8(text).map_err(Error::other)
}

fn integer(from: &mut impl Read, size: usize) -> Result<u64> {
    let mut bytes = [0; 8];
    from.read_exact(&mut bytes[..size])?;
    Ok(u64::from_le_bytes(bytes))
}
