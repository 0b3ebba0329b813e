//! A finite set of strings. Their JSON spellings, sorted, serve as a trie: a node is a span of the list.

use std::sync::{Arc, OnceLock};

use crate::bits::ByteSet;

#[derive(Debug)]
pub(crate) struct Literals {
    values: Vec<Arc<str>>,
    spellings: OnceLock<Spellings>,
    /// For the mask's use.
    pub starts: OnceLock<Starts>,
}

/// How one vocabulary can start each value. An object's keys are asked for at every member.
#[derive(Debug)]
pub(crate) struct Starts {
    pub vocabulary: u64,
    /// A value's index, and a token that stays within its spelling.
    pub tokens: Vec<(u32, u32)>,
    /// A value's index, and the trie node that its whole spelling leads to.
    pub ends: Vec<(u32, u32)>,
}

#[derive(Debug)]
struct Spellings {
    bytes: Vec<u8>,
    entries: Vec<Spelling>,
    /// The first byte of each spelling.
    initials: ByteSet,
}

/// One spelling, without its opening quote and with its closing one, so that none is a prefix of another.
#[derive(Clone, Copy, Debug)]
struct Spelling {
    start: u32,
    end: u32,
    value: u32,
    /// How many bytes it has in common with the one before it.
    shared: u32,
}

/// The spellings that share their first `depth` bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Span {
    start: u32,
    end: u32,
    depth: u32,
}

impl Literals {
    pub fn new(mut values: Vec<Arc<str>>) -> Self {
        values.sort_unstable();
        values.dedup();
        Self { values, spellings: OnceLock::new(), starts: OnceLock::new() }
    }

    /// `None` for no values.
    pub fn shared(values: Vec<Arc<str>>) -> Option<Arc<Self>> {
        (!values.is_empty()).then(|| Arc::new(Self::new(values)))
    }

    /// In sorted order.
    pub fn values(&self) -> &[Arc<str>] {
        &self.values
    }

    pub fn position(&self, text: &[u8]) -> Option<usize> {
        self.values.binary_search_by(|value| value.as_bytes().cmp(text)).ok()
    }

    pub fn contains(&self, text: &[u8]) -> bool {
        self.position(text).is_some()
    }

    pub fn starting_with<'a>(&'a self, prefix: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        // Keys differ early, so these loops are quicker than the calls that compare slices.
        let from = self.values.partition_point(|value| value.as_bytes().iter().lt(prefix));
        let values = self.values[from..].iter().map(|value| value.as_bytes());
        values.take_while(move |value| shared_length(value, prefix) == prefix.len())
    }

    fn spellings(&self) -> &Spellings {
        self.spellings.get_or_init(|| {
            let mut bytes = Vec::with_capacity(self.values.iter().map(|value| value.len() + 1).sum());
            let mut entries = Vec::with_capacity(self.values.len());
            for (index, value) in self.values.iter().enumerate() {
                // Writers leave the characters beyond ASCII as they are, or escape them all.
                let styles = if value.is_ascii() { 1 } else { 3 };
                for style in [Style::Raw, Style::LowerHex, Style::UpperHex].into_iter().take(styles) {
                    let start = bytes.len() as u32;
                    spell(value, style, &mut bytes);
                    entries.push(Spelling { start, end: bytes.len() as u32, value: index as u32, shared: 0 });
                }
            }
            let text = |entry: &Spelling| &bytes[entry.start as usize..entry.end as usize];
            entries.sort_by(|a, b| text(a).cmp(text(b)));
            entries.dedup_by(|entry, before| {
                entry.shared = shared_length(text(entry), text(before)) as u32;
                entry.shared == entry.end - entry.start
            });
            let mut initials = ByteSet::default();
            entries.iter().for_each(|entry| initials.insert(text(entry)[0]));
            Spellings { bytes, entries, initials }
        })
    }

    pub fn root(&self) -> Span {
        Span { start: 0, end: self.spellings().entries.len() as u32, depth: 0 }
    }

    fn entries(&self, span: Span) -> &[Spelling] {
        &self.spellings().entries[span.start as usize..span.end as usize]
    }

    /// The part of an unfinished `span` that goes on with `byte`; it may be empty.
    pub fn child(&self, span: Span, byte: u8) -> Span {
        let (bytes, entries) = (&self.spellings().bytes, self.entries(span));
        let at = |entry: &Spelling| bytes[(entry.start + span.depth) as usize];
        let from = entries.partition_point(|entry| at(entry) < byte);
        let to = from + entries[from..].partition_point(|entry| at(entry) == byte);
        Span { start: span.start + from as u32, end: span.start + to as u32, depth: span.depth + 1 }
    }

    /// Like [`child`](Self::child), for several bytes.
    pub fn descendant(&self, mut span: Span, mut bytes: &[u8]) -> Span {
        while let [byte, rest @ ..] = bytes {
            // Most keys are told apart by their first few bytes.
            if let [only] = self.entries(span) {
                let spelling = &self.spellings().bytes[(only.start + span.depth) as usize..only.end as usize];
                let end = if shared_length(spelling, bytes) == bytes.len() { span.end } else { span.start };
                return Span { end, depth: span.depth + bytes.len() as u32, ..span };
            }
            (span, bytes) = (self.child(span, *byte), rest);
        }
        span
    }

    /// False only if no value in `span` has a rest that starts with one of `initials`.
    pub fn may_end_later(&self, span: Span, mut initials: ByteSet) -> bool {
        // An escape may stand for anything.
        initials.insert(b'\\');
        if span.depth == 0 {
            initials.remove(b'"');
            return self.may_go_on_with(span, initials);
        }
        self.completions(span).any(|(_, rest)| rest.len() > 1 && initials.contains(rest[0]))
    }

    /// Whether a spelling in the unfinished `span` goes on with one of `bytes`.
    pub fn may_go_on_with(&self, span: Span, bytes: ByteSet) -> bool {
        if span.depth == 0 {
            return self.spellings().initials.intersects(&bytes);
        }
        self.completions(span).any(|(_, rest)| bytes.contains(rest[0]))
    }

    pub fn children(&self, mut span: Span) -> impl Iterator<Item = (u8, Span)> {
        let Spellings { bytes, entries, .. } = self.spellings();
        std::iter::from_fn(move || {
            let rest = &entries[span.start as usize..span.end as usize];
            let at = |entry: &Spelling| bytes[(entry.start + span.depth) as usize];
            let (byte, start) = (at(rest.first()?), span.start);
            span.start += rest.partition_point(|entry| at(entry) == byte) as u32;
            Some((byte, Span { start, end: span.start, depth: span.depth + 1 }))
        })
    }

    /// The index of the value that `span` has spelled to its end.
    pub fn finished(&self, span: Span) -> Option<usize> {
        self.entries(span)
            .first()
            .filter(|entry| entry.end - entry.start == span.depth)
            .map(|entry| entry.value as usize)
    }

    /// The index of each value in `span`, and the rest of its spelling.
    pub fn completions(&self, span: Span) -> impl Iterator<Item = (usize, &[u8])> {
        let bytes = &self.spellings().bytes;
        let rest = move |entry: &Spelling| &bytes[(entry.start + span.depth) as usize..entry.end as usize];
        self.entries(span).iter().map(move |entry| (entry.value as usize, rest(entry)))
    }

    /// For each of the [`completions`](Self::completions), how many bytes it has in common with the one before it.
    pub fn overlaps(&self, span: Span) -> impl Iterator<Item = usize> {
        self.entries(span).iter().map(move |entry| entry.shared.saturating_sub(span.depth) as usize)
    }
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let whole = 8 * a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0).take_while(|(a, b)| a == b).count();
    whole + a[whole..].iter().zip(&b[whole..]).take_while(|(a, b)| a == b).count()
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Raw,
    LowerHex,
    UpperHex,
}

/// How many bytes of `text` some writer would escape.
pub(crate) fn odd_bytes(text: &str) -> usize {
    let is_odd = |byte: u8| !matches!(byte, b' '..=b'~') | (byte == b'"') | (byte == b'\\');
    // Sums that fit a byte compile to vector instructions.
    let count = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(is_odd(byte))).sum::<u8>();
    text.as_bytes().chunks(u8::MAX.into()).map(|chunk| usize::from(count(chunk))).sum()
}

fn spell(value: &str, style: Style, out: &mut Vec<u8>) {
    if odd_bytes(value) == 0 {
        out.extend_from_slice(value.as_bytes());
        out.push(b'"');
        return;
    }
    for character in serde_json::Value::from(value).to_string().chars().skip(1) {
        if character.is_ascii() || style == Style::Raw {
            out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            let escape = if style == Style::LowerHex { format!("\\u{unit:04x}") } else { format!("\\u{unit:04X}") };
            out.extend_from_slice(escape.as_bytes());
        }
    }
}
