//! A sequence in a file, from which another process can go on with the same model.
//!
//! The file is a row of *blocks*, each of which has its length, its checksum and its bytes. First
//! comes the *outline*, which says what the file can be used for: the tokens, and where the
//! snapshots lie. Then come the recurrent states, and last the pages, of which a reader takes only
//! as many as it needs. Numbers are in this machine's byte order.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::kernels::{Buffer, PAGE, RecurrentState};
use crate::sequence::{RecurrentStates, Sequence, Snapshot};

/// What a file starts with. It changes whenever the layout of a file, a page or a state does.
const MAGIC: &[u8; 8] = b"gaseq001";

impl Sequence {
    /// Writes the sequence for [`SavedSequence`]. Fails unless our own kernels have computed it.
    pub fn save(&self, out: &mut impl Write) -> io::Result<()> {
        let Some(pages) = self.cache.pages.get(..self.tokens.len().div_ceil(PAGE)) else {
            return Err(io::Error::other("only pages can be saved"));
        };
        let mut places = vec![self.states.place(self.tokens.len())];
        places.extend(self.snapshots.iter().map(|it| it.states.place(it.length)));
        out.write_all(MAGIC)?;
        write_block(out, &self.tokens)?;
        write_block(out, &places)?;

        let earlier = self.snapshots.iter().map(|snapshot| &snapshot.states);
        for states in [&self.states].into_iter().chain(earlier) {
            for layer in &states.layers {
                write_block(out, &layer.strips)?;
                write_block(out, &layer.inputs)?;
            }
        }
        for page in pages {
            write_block(out, page.items::<u8>())?;
        }
        Ok(())
    }
}

/// What the outline says of one set of states: the sequence's length then, how many tokens they
/// have settled, and how many layers they have.
type StatesPlace = [u32; 3];

impl RecurrentStates {
    fn place(&self, length: usize) -> StatesPlace {
        [length, self.settled, self.layers.len()].map(|number| number as u32)
    }
}

/// A file with a sequence, of which only the outline has been read.
pub struct SavedSequence {
    path: PathBuf,
    outline: Sequence,
}

impl SavedSequence {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.into(),
            outline: BlockReader::open(path)?.outline()?,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn tokens(&self) -> &[u32] {
        self.outline.tokens()
    }

    /// How many tokens [`Self::load`] would give for `length`.
    pub fn reach(&self, length: usize) -> usize {
        self.outline.reach(length)
    }

    /// Reads the sequence, rewound to `length`.
    pub fn load(&self, length: usize) -> io::Result<Sequence> {
        let mut reader = BlockReader::open(&self.path)?;
        let mut sequence = reader.outline()?;
        // Another process may have put another file in its place.
        if sequence.tokens() != self.tokens() {
            return Err(damaged());
        }
        let earlier = sequence.snapshots.iter_mut().map(|it| &mut it.states);
        for states in [&mut sequence.states].into_iter().chain(earlier) {
            for layer in &mut states.layers {
                *layer = Arc::new(RecurrentState {
                    strips: reader.items()?,
                    inputs: reader.items()?,
                });
            }
        }
        sequence.rewind(length);
        for _ in 0..sequence.tokens.len().div_ceil(PAGE) {
            sequence.cache.pages.push(Arc::new(reader.page()?));
        }
        Ok(sequence)
    }
}

fn write_block<T: Pod>(out: &mut impl Write, items: &[T]) -> io::Result<()> {
    let bytes: &[u8] = cast_slice(items);
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    out.write_all(cast_slice(&[length, crc32fast::hash(bytes)]))?;
    out.write_all(bytes)
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the saved sequence is damaged")
}

/// Reads a file block by block.
struct BlockReader {
    file: File,
    /// The size of the file, which no block can exceed.
    size: u64,
}

/// What stands before a block's bytes.
struct BlockHead {
    length: usize,
    checksum: u32,
}

impl BlockReader {
    fn open(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut magic = [0; MAGIC.len()];
        file.read_exact(&mut magic)?;
        if magic != *MAGIC {
            return Err(damaged());
        }
        let size = file.metadata()?.len();
        Ok(Self { file, size })
    }

    /// A sequence that has its tokens and snapshots, with empty states and no pages.
    fn outline(&mut self) -> io::Result<Sequence> {
        let tokens = self.items()?;
        let mut snapshots = Vec::new();
        for [length, settled, layers] in self.items::<StatesPlace>()? {
            snapshots.push(Snapshot {
                length: length as usize,
                states: RecurrentStates {
                    settled: settled as usize,
                    layers: vec![Arc::default(); layers as usize],
                },
            });
        }
        if snapshots.is_empty() {
            return Err(damaged());
        }
        Ok(Sequence {
            tokens,
            states: snapshots.remove(0).states,
            snapshots,
            ..Sequence::default()
        })
    }

    fn items<T: Pod>(&mut self) -> io::Result<Vec<T>> {
        let head = self.head()?;
        let mut items = vec![T::zeroed(); head.length / size_of::<T>()];
        self.fill(cast_slice_mut(&mut items), &head)?;
        Ok(items)
    }

    fn page(&mut self) -> io::Result<Buffer> {
        let head = self.head()?;
        let mut page = Buffer::new(head.length).map_err(io::Error::other)?;
        self.fill(page.items_mut(), &head)?;
        Ok(page)
    }

    fn head(&mut self) -> io::Result<BlockHead> {
        let mut words = [0u32; 2];
        self.file.read_exact(cast_slice_mut(&mut words))?;
        let [length, checksum] = words;
        // No block is empty, and the zeros that a crash can leave would pass for one that is.
        if length == 0 || u64::from(length) > self.size {
            return Err(damaged());
        }
        Ok(BlockHead {
            length: length as usize,
            checksum,
        })
    }

    fn fill(&mut self, bytes: &mut [u8], head: &BlockHead) -> io::Result<()> {
        self.file.read_exact(bytes)?;
        if bytes.len() != head.length || crc32fast::hash(bytes) != head.checksum {
            return Err(damaged());
        }
        Ok(())
    }
}
