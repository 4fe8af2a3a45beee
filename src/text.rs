//! Text as editors and shells save it.

use std::borrow::Cow;

/// Turns the bytes of a text file into UTF-8 with no byte-order mark.
///
/// Windows editors put a mark before UTF-8, and PowerShell redirects output as UTF-16. Anything else
/// comes back unchanged.
///
/// ```
/// assert_eq!(&*adjoin::decode_text(b"\xEF\xBB\xBF[1]"), b"[1]");
/// assert_eq!(&*adjoin::decode_text(b"\xFF\xFE[\x001\x00]\x00"), b"[1]");
/// ```
pub fn decode_text(bytes: &[u8]) -> Cow<'_, [u8]> {
    let from_utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
        Cow::Owned(String::from_utf16_lossy(&units).into_bytes())
    };
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => Cow::Borrowed(rest),
        [0xFF, 0xFE, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => Cow::Borrowed(bytes),
    }
}
