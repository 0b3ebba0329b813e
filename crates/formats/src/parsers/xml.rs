//! The XML of office files as a tree, within the limit on nesting.
//!
//! Elements and attributes go by their local names: each of these formats has a strict and a transitional namespace.

use std::borrow::Cow;
use std::str::FromStr;

use quick_xml::XmlVersion;
use quick_xml::events::attributes::{Attribute, Attributes};
use quick_xml::events::{BytesStart, Event};

use super::archive::damaged;
use super::{Limits, check_nesting};
use crate::Unreadable;

#[derive(Default)]
pub(super) struct Element<'a> {
    pub name: &'a str,
    /// As they are written. Few are ever asked for.
    attributes: &'a str,
    pub nodes: Vec<Node<'a>>,
}

pub(super) enum Node<'a> {
    Element(Element<'a>),
    Text(Cow<'a, str>),
}

/// The root element. That of an empty part has no name.
pub(super) fn parse<'a>(xml: &'a str, limits: &Limits) -> Result<Element<'a>, Unreadable> {
    parse_without(xml, "", limits, |_| Ok(()))
}

/// Hands each element called `streamed` to `visit` and forgets it, so that a long sheet needs the memory of one row.
pub(super) fn parse_without<'a>(
    xml: &'a str,
    streamed: &str,
    limits: &Limits,
    mut visit: impl FnMut(&Element<'a>) -> Result<(), Unreadable>,
) -> Result<Element<'a>, Unreadable> {
    let mut reader = quick_xml::Reader::from_str(xml);
    let (mut current, mut outer) = (Element::default(), Vec::new());
    loop {
        let event = reader.read_event().map_err(damaged)?;
        let end = reader.buffer_position() as usize;
        let node = match event {
            Event::Start(tag) => {
                outer.push(std::mem::replace(&mut current, Element::of(&tag, &xml[..end - ">".len()])));
                check_nesting(outer.len(), limits.nesting)?;
                continue;
            }
            Event::End(_) => Node::Element(std::mem::replace(&mut current, outer.pop().unwrap_or_default())),
            Event::Empty(tag) => Node::Element(Element::of(&tag, &xml[..end - "/>".len()])),
            Event::Text(text) => Node::Text(text.into_inner()),
            Event::CData(text) => Node::Text(text.into_inner()),
            Event::GeneralRef(name) => {
                Node::Text(quick_xml::escape::unescape(&format!("&{};", &*name)).map_err(damaged)?.into_owned().into())
            }
            Event::Eof if outer.is_empty() => break,
            Event::Eof => return Err(damaged("its XML ends early")),
            _ => continue,
        };
        match node {
            Node::Element(element) if element.name == streamed => visit(&element)?,
            Node::Element(mut element) => {
                element.nodes.shrink_to_fit();
                current.nodes.push(Node::Element(element));
            }
            text => current.nodes.push(text),
        }
    }
    let root = current.nodes.into_iter().find_map(|node| match node {
        Node::Element(element) => Some(element),
        Node::Text(_) => None,
    });
    Ok(root.unwrap_or_default())
}

impl<'a> Element<'a> {
    /// `source` ends with the content of `tag`, and outlives it.
    fn of(tag: &BytesStart, source: &'a str) -> Self {
        let (name, attributes) = source[source.len() - tag.len()..].split_at(tag.name().as_ref().len());
        Self { name: name.rsplit(':').next().unwrap_or(name), attributes, nodes: Vec::new() }
    }

    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        self.nodes.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &Self> + Clone {
        self.children().filter(move |child| child.name == name)
    }

    /// The first element at a path such as `pPr/shd`.
    pub fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').try_fold(self, |parent, name| parent.children().find(|child| child.name == name))
    }

    /// Every element below it, in the order of the file.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut waiting: Vec<_> = self.children().rev().collect();
        std::iter::from_fn(move || {
            let next = waiting.pop()?;
            waiting.extend(next.children().rev());
            Some(next)
        })
    }

    pub fn find(&self, name: &str) -> Option<&Self> {
        self.descendants().find(|element| element.name == name)
    }

    /// Its own text, without that of its children.
    pub fn text(&self) -> String {
        let texts = self.nodes.iter().filter_map(|node| match node {
            Node::Text(text) => Some(&**text),
            Node::Element(_) => None,
        });
        texts.collect()
    }

    fn attribute(&self, is_wanted: impl Fn(&Attribute) -> bool) -> Option<Cow<'a, str>> {
        let found = Attributes::new(self.attributes, 0).with_checks(false).flatten().find(is_wanted)?;
        found.normalized_value(XmlVersion::Implicit1_0).ok()
    }

    pub fn get(&self, name: &str) -> Option<Cow<'a, str>> {
        self.attribute(|own| own.key.local_name().as_ref() == name)
    }

    /// Its `r:id`, which may stand beside a plain `id`.
    pub fn relationship(&self) -> Option<Cow<'a, str>> {
        self.attribute(|own| own.key.prefix().is_some() && own.key.local_name().as_ref() == "id")
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.get(name).is_some_and(|own| own == value)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn flag(&self, name: &str) -> Option<bool> {
        self.get(name).map(|value| !["0", "false", "off", "f"].contains(&&*value))
    }

    /// The `val` of the element at `path`.
    pub fn value_at(&self, path: &str) -> Option<Cow<'a, str>> {
        self.at(path)?.get("val")
    }

    /// The state of a switch such as `<strike/>`, which is on unless its `val` says otherwise.
    pub fn switch_at(&self, path: &str) -> Option<bool> {
        Some(self.at(path)?.flag("val").unwrap_or(true))
    }
}
