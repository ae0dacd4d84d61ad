//! Checks a message from the code under test before the tests' interpreter reads it.
//!
//! Messages are in Python's `marshal` format, whose own reader is fast but trusts its input. Only
//! plain data passes here: no code, no cycle, nothing nested too deeply, and no length beyond the
//! message. Its size is bounded by the output limit. The check takes linear time and memory.

const MAX_DEPTH: u8 = 128;
/// Set in a type's byte if later values may refer to this one.
const REFERABLE: u8 = 0x80;

#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("it sent the tests a message that {0}")]
pub(super) struct Malformed(&'static str);

pub(super) fn check(message: &[u8]) -> Result<(), Malformed> {
    let mut reader = Reader { rest: message, heights: Vec::new() };
    reader.value(MAX_DEPTH)?;
    if reader.rest.is_empty() { Ok(()) } else { Err(Malformed("goes on after its end")) }
}

struct Reader<'a> {
    rest: &'a [u8],
    /// For each referable value, how many levels it has, or 0 while it is being read.
    heights: Vec<u8>,
}

impl<'a> Reader<'a> {
    /// Returns the value's nesting depth, which is at most `room`.
    fn value(&mut self, room: u8) -> Result<u8, Malformed> {
        const TOO_DEEP: Malformed = Malformed("is nested too deeply");
        let inner_room = room.checked_sub(1).ok_or(TOO_DEEP)?;
        let code = self.take(1)?[0];
        let slot = self.heights.len();
        if code & REFERABLE != 0 {
            self.heights.push(0);
        }
        let mut below = 0;
        match code {
            // None, False and True. Python gives these no place among the references.
            b'N' | b'F' | b'T' => {}
            b'r' => {
                let index = self.length()?;
                let height = self.heights.get(index).copied().filter(|&height| height > 0);
                let height = height.ok_or(Malformed("refers to a value that is not complete"))?;
                return if height <= room { Ok(height) } else { Err(TOO_DEEP) };
            }
            _ => match code & !REFERABLE {
                b'i' => _ = self.take(4)?,
                b'g' => _ = self.take(8)?,
                b'y' => _ = self.take(16)?,
                b'l' => {
                    let digits = self.integer()?.unsigned_abs() as usize;
                    self.take(2 * digits)?;
                }
                b's' | b'u' | b't' => _ = self.sized(false)?,
                kind @ (b'a' | b'A' | b'z' | b'Z') => {
                    if !self.sized(matches!(kind, b'z' | b'Z'))?.is_ascii() {
                        return Err(Malformed("holds text that is not what it claims"));
                    }
                }
                kind @ (b'(' | b')' | b'[' | b'<' | b'>') => {
                    for _ in 0..if kind == b')' { self.take(1)?[0].into() } else { self.length()? }
                    {
                        below = below.max(self.value(inner_room)?);
                    }
                }
                b'{' => {
                    while self.rest.first() != Some(&b'0') {
                        below = below.max(self.value(inner_room)?).max(self.value(inner_room)?);
                    }
                    self.take(1)?;
                }
                _ => return Err(Malformed("holds something that is not plain data")),
            },
        }
        if code & REFERABLE != 0 {
            self.heights[slot] = below + 1;
        }
        Ok(below + 1)
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..count).ok_or(Malformed("is cut short"))
    }

    fn integer(&mut self) -> Result<i32, Malformed> {
        let bytes = self.take(4)?;
        Ok(i32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]))
    }

    fn length(&mut self) -> Result<usize, Malformed> {
        self.integer()?.try_into().map_err(|_| Malformed("holds a negative length"))
    }

    fn sized(&mut self, short: bool) -> Result<&'a [u8], Malformed> {
        let length = if short { self.take(1)?[0].into() } else { self.length()? };
        self.take(length)
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use roundpen_core::seed::{Generator, generator};

    use super::*;

    /// Appends a random value whose deepest part has exactly `levels` levels.
    fn write_value(random: &mut Generator, levels: u8, out: &mut Vec<u8>) {
        let flag = if random.random() { REFERABLE } else { 0 };
        if levels == 1 {
            let scalars: [&[u8]; 6] = [
                b"i\x07\0\0\0",
                b"g12345678",
                b"z\x02ab",
                b"s\x01\0\0\0c",
                b"l\xfe\xff\xff\xffabcd",
                b")\0",
            ];
            let scalar = scalars[random.random_range(0..scalars.len())];
            out.extend([scalar[0] | flag].iter().chain(&scalar[1..]));
            return;
        }
        let (kind, count) = (b"([{"[random.random_range(0..3)], 2 * random.random_range(1..3));
        out.push(kind | flag);
        out.extend(if kind == b'{' { Vec::new() } else { i32::to_le_bytes(count).into() });
        let deepest = random.random_range(0..count);
        (0..count).for_each(|item| {
            write_value(random, if item == deepest { levels - 1 } else { 1 }, out)
        });
        out.extend((kind == b'{').then_some(b'0'));
    }

    fn messages() -> impl Iterator<Item = (u8, Vec<u8>)> {
        let mut random = generator(3);
        (1..=200).map(move |levels| {
            let mut message = Vec::new();
            write_value(&mut random, levels, &mut message);
            (levels, message)
        })
    }

    #[test]
    fn plain_data_passes_up_to_the_depth_limit_and_no_further() {
        for (levels, message) in messages() {
            assert_eq!(
                check(&message),
                if levels <= MAX_DEPTH { Ok(()) } else { Err(Malformed("is nested too deeply")) }
            );
        }
    }

    #[test]
    fn no_shortened_or_lengthened_message_passes() {
        for (_, mut message) in messages().take(30) {
            assert!((0..message.len()).all(|length| check(&message[..length]).is_err()));
            message.push(b'N');
            assert!(check(&message).is_err());
        }
    }

    #[test]
    fn a_damaged_message_takes_no_more_memory_than_its_size() {
        let (mut random, mut refused) = (generator(4), 0);
        for (_, original) in messages().take(100) {
            for _ in 0..100 {
                let mut message = original.clone();
                let at = random.random_range(0..message.len());
                message[at] = random.random();
                let mut reader = Reader { rest: &message, heights: Vec::new() };
                refused += usize::from(reader.value(MAX_DEPTH).is_err());
                assert!(reader.heights.len() <= message.len());
            }
        }
        assert!((2000..9000).contains(&refused), "{refused}");
    }

    // The first message is `x = [1]; marshal.dumps((x, x))` of CPython.
    #[test]
    fn references_make_neither_cycles_nor_depth() {
        assert_eq!(check(b")\x02\xdb\x01\0\0\0\xe9\x01\0\0\0r\0\0\0\0"), Ok(()));
        assert!(check(b"\xdb\x01\0\0\0r\0\0\0\0").is_err());
        let chain = |links: i32| {
            let mut message = [b"[".as_slice(), &(links + 1).to_le_bytes(), b"\xa9\0"].concat();
            (0..links)
                .for_each(|link| message.extend(b"\xa9\x01r".iter().chain(&link.to_le_bytes())));
            check(&message)
        };
        assert_eq!((chain(100), chain(200)), (Ok(()), Err(Malformed("is nested too deeply"))));
    }

    #[test]
    fn code_and_claimed_lengths_are_refused() {
        for message in [
            b"c".as_slice(),
            b"\xe3",
            b"S",
            b"\xce",
            b"[\xff\xff\xff\x7fN",
            b"s\xff\xff\xff\xff",
            b"z\x01\xff",
            b"{N0",
        ] {
            assert!(check(message).is_err(), "{message:?}");
        }
    }
}
