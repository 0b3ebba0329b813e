//! The little of a page's style sheets that decides whether text counts: hidden, struck out, or raised.

use std::collections::HashMap;

const PROPERTIES: [&str; 4] = ["display:none", "visibility:hidden", "text-decoration", "vertical-align"];

/// Declarations by plain selector: `.old`, `td.old`, `#price` or `del`. Rules for some media only are left out.
#[derive(Default)]
pub(super) struct Styles(HashMap<String, String>);

impl Styles {
    pub fn of(html: &str) -> Self {
        let (mut styles, html) = (Self::default(), html.to_lowercase());
        for sheet in html.split("<style").skip(1).filter_map(|rest| rest.split_once('>')?.1.split("</style").next()) {
            let uncommented = sheet.split("/*").enumerate().map(|(index, part)| match index {
                0 => part,
                _ => part.split_once("*/").map_or("", |(_, rest)| rest),
            });
            styles.add(&uncommented.collect::<String>());
        }
        styles
    }

    fn add(&mut self, sheet: &str) {
        let mut depth = 0_usize;
        for rule in sheet.split('}') {
            let opened = rule.matches('{').count();
            if let (0, 1, Some((selectors, declarations))) = (depth, opened, rule.split_once('{')) {
                let declarations = declarations.replace(char::is_whitespace, "");
                let kept = declarations.split(';').filter(|own| PROPERTIES.iter().any(|known| own.starts_with(known)));
                let kept: String = kept.flat_map(|own| [own, ";"]).collect();
                for selector in selectors.split(',').filter(|_| !kept.is_empty()) {
                    self.0.entry(selector.trim().to_owned()).or_default().push_str(&kept);
                }
            }
            depth = (depth + opened).saturating_sub(1);
        }
    }

    /// What applies to an element, in lower case and without spaces, each declaration ending in `;`.
    pub fn of_element(&self, name: &str, id: Option<&str>, classes: &str) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let classes = classes.split_whitespace().flat_map(|class| [format!(".{class}"), format!("{name}.{class}")]);
        let selectors = classes.chain(id.map(|id| format!("#{id}"))).chain([name.to_owned()]);
        selectors.filter_map(|selector| self.0.get(&selector.to_lowercase())).map(String::as_str).collect()
    }
}
