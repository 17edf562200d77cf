//! Recognises and removes compression.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::base::limits::{self, Exceeded};

pub const BUFFER_BYTES: usize = 64 << 10;

pub enum Wrapping {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    Tar,
    None,
}

/// A stream whose first block has been looked at.
pub struct Sniffed<R>(Chain<Cursor<Vec<u8>>, R>);

impl<R: Read> Sniffed<R> {
    pub fn new(mut reader: R) -> io::Result<Self> {
        let mut head = Vec::with_capacity(512);
        reader.by_ref().take(512).read_to_end(&mut head)?;
        Ok(Self(Cursor::new(head).chain(reader)))
    }

    fn head(&self) -> &[u8] {
        self.0.get_ref().0.get_ref()
    }

    pub fn wrapping(&self) -> Wrapping {
        match self.head() {
            [0x1f, 0x8b, ..] => Wrapping::Gzip,
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Wrapping::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Wrapping::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Wrapping::Zstd,
            head if head.get(257..262) == Some(b"ustar") => Wrapping::Tar,
            _ => Wrapping::None,
        }
    }

    /// Text in any encoding has no two zero bytes in a row.
    pub fn is_binary(&self) -> bool {
        memchr::memmem::find(self.head(), &[0, 0, 0]).is_some()
    }

    /// The stream from its start, with one layer of compression removed if it has any.
    pub fn expanded<'a>(self) -> Box<dyn Read + 'a>
    where
        R: 'a,
    {
        let buffered = |stream| BufReader::with_capacity(BUFFER_BYTES, stream);
        match self.wrapping() {
            // nvidia-bug-report logs are hundreds of gzip members.
            Wrapping::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered(self.0))),
            Wrapping::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(buffered(self.0))),
            Wrapping::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(
                buffered(self.0),
                true,
                (limits::WINDOW_BYTES >> 10) as u32,
            )),
            Wrapping::Zstd => Box::new(ZstdFrames::new(buffered(self.0))),
            Wrapping::Tar | Wrapping::None => Box::new(self.0),
        }
    }
}

/// ruzstd's own reader stops after one frame, and parallel compressors write many.
struct ZstdFrames<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R: BufRead> ZstdFrames<R> {
    fn new(source: R) -> Self {
        let mut frame = FrameDecoder::new();
        frame.set_max_window_size(limits::WINDOW_BYTES);
        Self { source, frame }
    }
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                let next = BlockDecodingStrategy::UptoBlocks(1);
                self.frame
                    .decode_blocks(&mut self.source, next)
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.frame.reset(&mut self.source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => {
                        io::copy(
                            &mut self.source.by_ref().take(length.into()),
                            &mut io::sink(),
                        )?;
                    }
                    other => other.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}

/// Fails once more has been read than an allowance, which several readers can share.
pub struct Metered<'a, R> {
    pub reader: R,
    pub allowance: &'a Cell<u64>,
    pub limit: fn() -> Exceeded,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance
            .set(left.ok_or_else(|| io::Error::other((self.limit)()))?);
        Ok(count)
    }
}
