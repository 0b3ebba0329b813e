//! The little of a page's style sheets that decides whether text counts: hidden, struck out, or raised.

use std::collections::HashMap;

const PROPERTIES: [&str; 7] =
    ["display:", "visibility:", "opacity:", "text-decoration", "vertical-align:", "position:", "top:"];
const MAX_RULES_FOR_A_NAME: usize = 200;

/// An element, as selectors see it.
pub(super) struct Named<'a> {
    /// Its tag, `.class` for each class and `#id`, in lower case.
    names: Vec<String>,
    parent: Option<&'a Named<'a>>,
}

impl<'a> Named<'a> {
    pub fn new(tag: &str, id: Option<&str>, classes: &str, parent: Option<&'a Self>) -> Self {
        let classes = classes.split_whitespace().map(|class| format!(".{class}"));
        let names = classes.chain(id.map(|id| format!("#{id}"))).chain([tag.to_owned()]);
        Self { names: names.map(|name| name.to_lowercase()).collect(), parent }
    }

    fn has_all(&self, names: &[String]) -> bool {
        names.iter().all(|name| self.names.contains(name))
    }
}

struct Rule {
    /// The names that the element must have, and then each ancestor, from the inside out.
    selector: Vec<Vec<String>>,
    /// Its specificity, and then its place in the sheet.
    rank: (usize, usize),
    declarations: String,
}

/// Rules with selectors of tags, classes and ids, by one of the names that their element must have.
#[derive(Default)]
pub(super) struct Styles(HashMap<String, Vec<Rule>>);

impl Styles {
    pub fn of(html: &str) -> Self {
        let (mut styles, html, mut place) = (Self::default(), html.to_lowercase(), 0);
        for sheet in html.split("<style").skip(1).filter_map(|rest| rest.split_once('>')?.1.split("</style").next()) {
            let uncommented = sheet.split("/*").enumerate().map(|(index, part)| match index {
                0 => part,
                _ => part.split_once("*/").map_or("", |(_, rest)| rest),
            });
            let uncommented: String = uncommented.collect();
            let mut media = Vec::new();
            for block in uncommented.split('}') {
                let mut parts: Vec<&str> = block.split('{').collect();
                let (Some(declarations), Some(selectors)) = (parts.pop(), parts.pop()) else {
                    media.pop();
                    continue;
                };
                media.extend(parts.into_iter().map(str::trim));
                place += 1;
                styles.add(selectors, declarations, media.last().copied(), place);
            }
        }
        styles
    }

    fn add(&mut self, selectors: &str, declarations: &str, media: Option<&str>, place: usize) {
        let declarations = declarations.replace(char::is_whitespace, "");
        let applies = |own: &&str| match media {
            None | Some("@media screen" | "@media all") => true,
            // What is only printed is part of the document too.
            Some(media) => media.contains("print") && own.starts_with("display:") && !own.starts_with("display:none"),
        };
        let kept =
            declarations.split(';').filter(|own| PROPERTIES.iter().any(|known| own.starts_with(known))).filter(applies);
        // A sheet's `display` only hides or shows: how text is laid out follows from its elements.
        let kept = kept.map(|own| {
            if own.starts_with("display:") && !own.starts_with("display:none") { "display:shown" } else { own }
        });
        let kept: String = kept.flat_map(|own| [own, ";"]).collect();
        for selector in selectors.split(',').filter(|_| !kept.is_empty()) {
            let names = |compound: &str| {
                compound.replace('.', " .").replace('#', " #").split_whitespace().map(String::from).collect()
            };
            let selector: Vec<Vec<String>> = selector.replace('>', " ").split_whitespace().rev().map(names).collect();
            let weight =
                |name: &String| if name.starts_with('#') { 100 } else { 1 + 9 * usize::from(name.starts_with('.')) };
            let rank = (selector.iter().flatten().map(weight).sum(), place);
            let Some(key) = selector.first().and_then(|own| own.last()).cloned() else { continue };
            let rules = self.0.entry(key).or_default();
            if rules.len() < MAX_RULES_FOR_A_NAME {
                rules.push(Rule { selector, rank, declarations: kept.clone() });
            }
        }
    }

    /// What applies to an element, the strongest first, in lower case and without spaces, each ending in `;`.
    pub fn of_element(&self, element: &Named<'_>) -> String {
        let applies = |rule: &&Rule| {
            let mut ancestors = std::iter::successors(element.parent, |ancestor| ancestor.parent);
            element.has_all(&rule.selector[0])
                && rule.selector[1..].iter().all(|names| ancestors.any(|own| own.has_all(names)))
        };
        let mut rules: Vec<_> =
            element.names.iter().filter_map(|name| self.0.get(name)).flatten().filter(applies).collect();
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.rank));
        rules.into_iter().map(|rule| rule.declarations.as_str()).collect()
    }
}
