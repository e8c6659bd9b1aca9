//! The trace file: a signature, a version, and records that each carry a checksum.

use std::io::{self, BufRead, Read, Write};

use crate::kernel::{BoFlags, Errno, FenceStatus, Requirements};

const SIGNATURE: &[u8; 12] = b"embla trace\n";
/// Rises with any change of the layout. Readers keep reading every earlier version.
pub const VERSION: u32 = 2;
/// The signature and the version.
const START_BYTES: u64 = 16;
/// A record's kind, length and three numbers.
const HEAD_BYTES: usize = 32;
const CHECKSUM_BYTES: usize = 4;

/// One event. A chain is the CPU's changes to memory, a `Submit`, the GPU's changes, and an `End`.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Comes first. `driver` is the version of Embla that wrote the trace.
    Gpu {
        product_id: u64,
        revision: u64,
        core_mask: u64,
        driver: String,
    },
    Create {
        address: u64,
        size: u32,
        flags: BoFlags,
    },
    Free {
        address: u64,
    },
    Write {
        address: u64,
        bytes: Vec<u8>,
    },
    /// `seed` is the model's for its order of work. A chip has none, and gives 0 like version 1.
    Submit {
        first_job: u64,
        requirements: Requirements,
        seed: u64,
    },
    End(FenceStatus),
    /// The program went on, but the trace had reached its cap.
    Full,
}

/// Why a file cannot be read as a trace.
#[derive(Debug, thiserror::Error)]
pub enum Damage {
    #[error("it is not an Embla trace")]
    Signature,
    #[error("its format is version {0}, and this Embla reads up to {VERSION}: use a newer Embla")]
    Newer(u32),
    #[error("it is cut short in the record at byte {0}")]
    CutShort(u64),
    #[error("it is damaged: the record at byte {0} fails its checksum")]
    Checksum(u64),
    #[error("it is damaged: the record at byte {0} has no meaning")]
    Meaning(u64),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub(super) fn write_start(out: &mut impl Write) -> io::Result<()> {
    out.write_all(SIGNATURE)?;
    out.write_all(&VERSION.to_le_bytes())
}

impl Record {
    fn parts(&self) -> (u32, [u64; 3], &[u8]) {
        match *self {
            Self::Gpu { product_id, revision, core_mask, ref driver } => {
                (1, [product_id, revision, core_mask], driver.as_bytes())
            }
            Self::Create { address, size, flags } => {
                (2, [address, size.into(), flags.0.into()], &[])
            }
            Self::Free { address } => (3, [address, 0, 0], &[]),
            Self::Write { address, ref bytes } => (4, [address, 0, 0], bytes),
            Self::Submit { first_job, requirements, seed } => {
                (5, [first_job, requirements.0.into(), seed], &[])
            }
            Self::End(FenceStatus::Failed(error)) => (6, [error as u64, 0, 0], &[]),
            Self::End(_) => (6, [0; 3], &[]),
            Self::Full => (7, [0; 3], &[]),
        }
    }

    fn from_parts(kind: u32, [a, b, c]: [u64; 3], bytes: Vec<u8>) -> Option<Self> {
        let word = |number: u64| u32::try_from(number).ok();
        Some(match kind {
            1 => {
                let driver = String::from_utf8(bytes).ok()?;
                Self::Gpu { product_id: a, revision: b, core_mask: c, driver }
            }
            2 => Self::Create { address: a, size: word(b)?, flags: BoFlags(word(c)?) },
            3 => Self::Free { address: a },
            4 => Self::Write { address: a, bytes },
            5 => Self::Submit { first_job: a, requirements: Requirements(word(b)?), seed: c },
            6 if a == 0 => Self::End(FenceStatus::Succeeded),
            6 => Self::End(FenceStatus::Failed(Errno::from_raw(a.try_into().ok()?))),
            7 => Self::Full,
            _ => return None,
        })
    }

    /// The bytes that it takes in the file.
    pub(super) fn size(&self) -> u64 {
        (HEAD_BYTES + self.parts().2.len() + CHECKSUM_BYTES) as u64
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let (kind, numbers, bytes) = self.parts();
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let mut head = [kind, length].map(u32::to_le_bytes).concat();
        head.extend(numbers.map(u64::to_le_bytes).as_flattened());
        out.write_all(&head)?;
        out.write_all(bytes)?;
        out.write_all(&checksum(&head, bytes))
    }
}

fn checksum(head: &[u8], bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(head);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

/// Reads a trace a record at a time.
pub struct Reader<R> {
    input: R,
    position: u64,
    version: u32,
}

impl<R: BufRead> Reader<R> {
    pub fn new(mut input: R) -> Result<Self, Damage> {
        let mut start = Vec::new();
        input.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        let version = start.strip_prefix(SIGNATURE).and_then(|rest| rest.try_into().ok());
        match version.map(u32::from_le_bytes) {
            None | Some(0) => Err(Damage::Signature),
            Some(version @ 1..=VERSION) => Ok(Self { input, position: START_BYTES, version }),
            Some(newer) => Err(Damage::Newer(newer)),
        }
    }

    pub fn version(&self) -> u32 {
        self.version
    }

    /// Where the next record starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// `None` at the end of the file.
    pub fn read(&mut self) -> Result<Option<Record>, Damage> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let head = self.take(HEAD_BYTES as u64)?;
        let (words, numbers) = (head.as_chunks().0, head.as_chunks().0);
        let [kind, length] = [0, 1].map(|index| u32::from_le_bytes(words[index]));
        let numbers = [1, 2, 3].map(|index| u64::from_le_bytes(numbers[index]));
        let bytes = self.take(length.into())?;
        if self.take(CHECKSUM_BYTES as u64)? != checksum(&head, &bytes) {
            return Err(Damage::Checksum(self.position));
        }
        let record = Record::from_parts(kind, numbers, bytes);
        let record = record.ok_or(Damage::Meaning(self.position))?;
        self.position += record.size();
        Ok(Some(record))
    }

    /// Allocates only for bytes that are there, whatever a damaged length asks for.
    fn take(&mut self, length: u64) -> Result<Vec<u8>, Damage> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(length).read_to_end(&mut bytes)?;
        if bytes.len() as u64 == length { Ok(bytes) } else { Err(Damage::CutShort(self.position)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Laid out by hand from `docs/debugging.md`, with zlib's checksum.
    const VERSION_1: &[u8] = b"embla trace\n\x01\0\0\0\
        \x04\0\0\0\x02\0\0\0\0\0\0\x02\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0hi\x58\x05\x65\xdf";

    fn read_all(file: &[u8]) -> Result<Vec<Record>, Damage> {
        let mut reader = Reader::new(file)?;
        std::iter::from_fn(|| reader.read().transpose()).collect()
    }

    #[test]
    fn version_1_stays_readable() {
        let record = Record::Write { address: 32 << 20, bytes: b"hi".into() };
        assert_eq!(read_all(VERSION_1).unwrap(), [record]);
    }

    #[test]
    fn no_flipped_bit_or_cut_goes_unnoticed() {
        for bit in 0..8 * VERSION_1.len() {
            let mut file = VERSION_1.to_vec();
            file[bit / 8] ^= 1 << (bit % 8);
            assert!(read_all(&file).is_err(), "bit {bit}");
        }
        for length in (0..VERSION_1.len()).filter(|&length| length as u64 != START_BYTES) {
            assert!(read_all(&VERSION_1[..length]).is_err(), "{length} bytes");
        }
    }
}
