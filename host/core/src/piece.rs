//! How tokenizers name the bytes of a token.

/// Byte-level BPE writes a printable byte as itself, and numbers the others from U+0100.
pub fn byte_of_symbol(symbol: char) -> Option<u8> {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff);
    match u8::try_from(symbol) {
        Ok(byte) => Some(byte).filter(is_printable),
        Err(_) => (0..=u8::MAX).filter(|byte| !is_printable(byte)).nth(symbol as usize - 0x100),
    }
}

/// SentencePiece writes a byte as `<0x0A>`.
pub fn byte_of_name(name: &str) -> Option<u8> {
    let digits = name.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}
