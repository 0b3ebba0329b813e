//! Byte tries in one flat arena, so that a node's id is unique across all of them.

use std::ops::Range;

pub(super) type NodeId = u32;

#[derive(Clone, Copy, Default)]
pub(super) struct Node {
    first_child: NodeId,
    /// The ids that end here, and after them those further down, are one run of `Tries::ids`.
    first_id: u32,
    own_ids: u32,
    all_ids: u32,
    children: u16,
    /// The longest path down from here.
    pub height: u16,
    /// The byte that leads here.
    pub byte: u8,
    pub only_digits_below: bool,
    /// The most quotes on a path down.
    quotes: u8,
    /// The greatest [`reach`] of a path down.
    pub reach: u8,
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
            only_digits_below: true,
            ..self.nodes[id]
        };
        self.ids.extend(own.iter().map(|entry| entry.1));
        self.nodes.extend(groups().map(|group| Node { byte: group[0].0[depth], ..Node::default() }));
        for (group, child) in groups().zip(node.first_child as usize..) {
            self.fill(child, group, depth + 1);
            let child = &self.nodes[child];
            node.children += 1;
            node.height = node.height.max(child.height + 1);
            node.only_digits_below &= child.only_digits_below && child.byte.is_ascii_digit();
            node.quotes = node.quotes.max(child.quotes.saturating_add(u8::from(child.byte == b'"')));
            node.reach = node.reach.max(if child.byte == b',' { child.quotes.saturating_add(1) } else { child.reach });
        }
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

    #[inline]
    pub fn child(&self, id: NodeId, byte: u8) -> Option<NodeId> {
        let Range { start, end } = self.children(id);
        if end - start == 256 {
            return Some(start + NodeId::from(byte));
        }
        let found = self.nodes[start as usize..end as usize].binary_search_by_key(&byte, |node| node.byte);
        found.ok().map(|offset| start + offset as NodeId)
    }

    /// The ids whose bytes end at the node.
    #[inline]
    pub fn own_ids(&self, id: NodeId) -> &[u32] {
        let node = self.node(id);
        &self.ids[node.first_id as usize..][..node.own_ids as usize]
    }

    /// The ids whose bytes end at the node or below it.
    pub fn all_ids(&self, id: NodeId) -> &[u32] {
        let node = self.node(id);
        &self.ids[node.first_id as usize..][..node.all_ids as usize]
    }
}
