//! Byte tries in one flat arena, so that a node's id is unique across all of them.

use std::ops::Range;

use crate::bits::ByteSet;
use crate::machine::is_space;

pub(super) type NodeId = u32;

/// The kinds of byte, as bits.
const DIGIT: u8 = 1;
const SPACE: u8 = 2;
const OTHER: u8 = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    /// The ASCII bytes that have a child, in two halves, and how many children come before each half.
    ascii: [u64; 2],
    before: [u8; 2],
    first_child: NodeId,
    /// The ids that end here, and after them those further down, are one run of `Tries::ids`.
    first_id: u32,
    own_ids: u32,
    all_ids: u32,
    /// The first of the ids that end here. It is seldom more than one, and then a walk need not read that run.
    own_id: u32,
    children: u16,
    /// The longest path down from here.
    pub height: u16,
    /// The byte that leads here.
    pub byte: u8,
    kinds_below: u8,
    /// The most quotes on a path down.
    quotes: u8,
    /// The greatest [`reach`] of a path down.
    pub reach: u8,
}

impl Node {
    pub fn has_only_digits_below(&self) -> bool {
        self.kinds_below & !DIGIT == 0
    }

    pub fn has_only_spaces_below(&self) -> bool {
        self.kinds_below & !SPACE == 0
    }

    /// Children are in the order of their bytes, so a child's place is the count of the bits before its own.
    #[inline]
    fn ascii_child(&self, byte: u8) -> NodeId {
        let half = usize::from(byte / 64 % 2);
        self.first_child + NodeId::from(self.before[half]) + (self.ascii[half] & ((1 << (byte % 64)) - 1)).count_ones()
    }
}

fn kind(byte: u8) -> u8 {
    match byte {
        b'0'..=b'9' => DIGIT,
        _ if is_space(byte) => SPACE,
        _ => OTHER,
    }
}

/// How far `bytes` go past a comma: one for the first comma, and one for each quote after it.
pub(super) fn reach(bytes: &[u8]) -> u8 {
    let from_comma = bytes.iter().skip_while(|&&byte| byte != b',').enumerate();
    from_comma.filter(|&(index, &byte)| index == 0 || byte == b'"').count().min(u8::MAX.into()) as u8
}

#[derive(Default)]
pub(super) struct Tries {
    nodes: Vec<Node>,
    ids: Vec<u32>,
}

impl Tries {
    /// Adds a trie of the sorted `entries`, and returns its root.
    pub fn add(&mut self, entries: &[(&[u8], u32)]) -> NodeId {
        let root = self.nodes.len();
        self.nodes.push(Node::default());
        self.fill(root, entries, 0);
        root as NodeId
    }

    fn fill(&mut self, id: usize, entries: &[(&[u8], u32)], depth: usize) {
        let (own, longer) = entries.split_at(entries.partition_point(|entry| entry.0.len() == depth));
        let groups = || longer.chunk_by(|a, b| a.0[depth] == b.0[depth]);
        let mut node = Node {
            first_child: self.nodes.len() as NodeId,
            first_id: self.ids.len() as u32,
            own_ids: own.len() as u32,
            all_ids: entries.len() as u32,
            own_id: own.first().map_or(0, |entry| entry.1),
            ..self.nodes[id]
        };
        self.ids.extend(own.iter().map(|entry| entry.1));
        self.nodes.extend(groups().map(|group| Node { byte: group[0].0[depth], ..Node::default() }));
        for (group, child) in groups().zip(node.first_child as usize..) {
            self.fill(child, group, depth + 1);
            let child = &self.nodes[child];
            node.children += 1;
            node.height = node.height.max(child.height + 1);
            node.kinds_below |= child.kinds_below | kind(child.byte);
            if child.byte.is_ascii() {
                node.ascii[usize::from(child.byte / 64)] |= 1 << (child.byte % 64);
            }
            node.quotes = node.quotes.max(child.quotes.saturating_add(u8::from(child.byte == b'"')));
            node.reach = node.reach.max(if child.byte == b',' { child.quotes.saturating_add(1) } else { child.reach });
        }
        node.before[1] = node.ascii[0].count_ones() as u8;
        self.nodes[id] = node;
    }

    #[inline]
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    #[inline]
    pub fn children(&self, id: NodeId) -> Range<NodeId> {
        let node = self.node(id);
        node.first_child..node.first_child + NodeId::from(node.children)
    }

    /// The children whose bytes are in the set `bytes`, each with its byte.
    #[inline]
    pub fn children_among(&self, id: NodeId, bytes: u128) -> impl Iterator<Item = (u8, NodeId)> {
        let node = self.node(id);
        let mut left = (u128::from(node.ascii[0]) | u128::from(node.ascii[1]) << 64) & bytes;
        std::iter::from_fn(move || {
            let byte = std::num::NonZero::new(left)?.trailing_zeros() as u8;
            left &= left - 1;
            Some((byte, node.ascii_child(byte)))
        })
    }

    #[inline]
    pub fn child(&self, id: NodeId, byte: u8) -> Option<NodeId> {
        if byte.is_ascii() {
            let node = self.node(id);
            return (node.ascii[usize::from(byte / 64)] >> (byte % 64) & 1 != 0).then(|| node.ascii_child(byte));
        }
        let Range { start, end } = self.children(id);
        let found = self.nodes[start as usize..end as usize].binary_search_by_key(&byte, |node| node.byte);
        found.ok().map(|offset| start + offset as NodeId)
    }

    /// The bytes of the children, with all those beyond ASCII if there is one.
    pub fn child_bytes(&self, id: NodeId) -> ByteSet {
        let node = self.node(id);
        let is_ascii = self.children(id).next_back().is_none_or(|last| self.node(last).byte.is_ascii());
        let wide = if is_ascii { 0 } else { u64::MAX };
        ByteSet([node.ascii[0], node.ascii[1], wide, wide])
    }

    /// The nodes that a quote leads to, and that have more below them.
    pub fn after_quotes(&self) -> impl Iterator<Item = NodeId> {
        (0..).zip(&self.nodes).filter(|(_, node)| node.byte == b'"' && node.height > 0).map(|(id, _)| id)
    }

    /// The ids whose bytes end at the node.
    #[inline]
    pub fn own_ids(&self, id: NodeId) -> &[u32] {
        let node = self.node(id);
        let count = node.own_ids as usize;
        std::slice::from_ref(&node.own_id).get(..count).unwrap_or_else(|| &self.all_ids(id)[..count])
    }

    /// The ids whose bytes end at the node or below it.
    pub fn all_ids(&self, id: NodeId) -> &[u32] {
        let node = self.node(id);
        &self.ids[node.first_id as usize..][..node.all_ids as usize]
    }
}
