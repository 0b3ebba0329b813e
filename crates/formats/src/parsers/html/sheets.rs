//! A page's style sheets, and which of their declarations an element gets. `cssparser` reads them, and `selectors`
//! matches them.

use std::collections::HashMap;
use std::rc::Rc;

use cssparser::{
    AtRuleParser, CowRcStr, DeclarationParser, Delimiter, ParseError, Parser, ParserState, QualifiedRuleParser,
    RuleBodyItemParser, RuleBodyParser, StyleSheetParser,
};
use html5ever::tree_builder::QuirksMode as DocumentMode;
use scraper::selector::Simple;
use scraper::{ElementRef, Html};
use selectors::matching::{
    MatchingContext, MatchingForInvalidation, MatchingMode, NeedsSelectorFlags, QuirksMode, SelectorCaches,
    matches_selector,
};
use selectors::parser::{Component, Selector};

use super::style::{WINDOW_WIDTH, pixels};

#[derive(Clone)]
pub(super) struct Declaration {
    pub property: String,
    pub value: String,
    is_important: bool,
}

/// An element itself, or the text that a sheet puts at its start or its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Target {
    Element,
    Before,
    After,
}

struct Rule {
    selector: Selector<Simple>,
    target: Target,
    /// Its place among all rules.
    order: usize,
    declarations: Rc<[Declaration]>,
}

#[derive(Default)]
pub(super) struct Sheets {
    /// By an `#id`, a `.class` or a tag that their element must have, or else under an empty key.
    rules: HashMap<String, Vec<Rule>>,
    count: usize,
    has_generated_text: bool,
    /// The rules that are being read hold only on paper.
    is_for_print: bool,
    /// The page names a sheet that it does not hold.
    pub is_incomplete: bool,
    /// The page has no modern doctype, so browsers keep old habits, such as ignoring the case of classes.
    pub has_quirks: bool,
    caches: SelectorCaches,
}

impl Sheets {
    pub fn of(page: &Html) -> Self {
        let mut sheets = Self { has_quirks: matches!(page.quirks_mode, DocumentMode::Quirks), ..Self::default() };
        for element in page.root_element().descendent_elements() {
            match element.value().name() {
                "link" => sheets.is_incomplete |= element.attr("rel").is_some_and(|own| own.contains("stylesheet")),
                "style" => {
                    let css: String = element.text().collect();
                    sheets.add_for(element.attr("media").unwrap_or_default(), &mut Parser::new(&css));
                }
                _ => {}
            }
        }
        sheets
    }

    fn add_for(&mut self, media: &str, css: &mut Parser) {
        let was_for_print = self.is_for_print;
        let media = media.to_lowercase();
        self.is_for_print |= !holds_on(&media, "screen");
        if !self.is_for_print || holds_on(&media, "print") {
            // As in a browser, a rule that cannot be read is skipped.
            StyleSheetParser::new(css, self).for_each(drop);
        }
        self.is_for_print = was_for_print;
    }

    /// What `target` gets of the sheets and of its `style`, the weakest first.
    pub fn declarations(&mut self, element: ElementRef, target: Target) -> Vec<Declaration> {
        if target != Target::Element && !self.has_generated_text {
            return Vec::new();
        }
        let own = element.value();
        let keys = own.classes().map(|class| format!(".{class}")).chain(own.id().map(|id| format!("#{id}")));
        let keys = keys.chain([own.name().into(), String::new()]);
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            if self.has_quirks { QuirksMode::Quirks } else { QuirksMode::NoQuirks },
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        let mut rules: Vec<_> = keys.filter_map(|key| self.rules.get(&key.to_lowercase())).flatten().collect();
        rules.retain(|rule| rule.target == target && matches_selector(&rule.selector, 0, None, &element, &mut context));
        rules.sort_by_key(|rule| (rule.selector.specificity(), rule.order));
        let mut all: Vec<_> = rules.iter().flat_map(|rule| rule.declarations.iter().cloned()).collect();
        if let (Some(style), Target::Element) = (own.attr("style"), target) {
            all.extend(declarations(&mut Parser::new(style)));
        }
        all.sort_by_key(|declaration| declaration.is_important);
        all
    }

    fn add_rule(&mut self, selector: &str, declarations: &Rc<[Declaration]>) {
        let (selector, target) = match (selector.strip_suffix(":before"), selector.strip_suffix(":after")) {
            (Some(rest), _) => (rest.trim_end_matches(':'), Target::Before),
            (_, Some(rest)) => (rest.trim_end_matches(':'), Target::After),
            _ => (selector, Target::Element),
        };
        // With no user, an element's state is that of its attributes. Selectors of other states do not parse.
        let selector = selector.replace(":checked", "[checked]").replace(":link", "[href]");
        let Ok(selector) =
            Parser::new(&selector).parse_entirely(|css| Selector::parse(&scraper::selector::Parser, css))
        else {
            return;
        };
        let keys = selector.iter().filter_map(|part| match part {
            Component::ID(id) => Some(format!("#{}", id.0)),
            Component::Class(class) => Some(format!(".{}", class.0)),
            Component::LocalName(tag) => Some(tag.lower_name.0.to_string()),
            _ => None,
        });
        // In this order, the rarest comes first.
        let key = keys.min().unwrap_or_default().to_lowercase();
        self.count += 1;
        self.has_generated_text |= target != Target::Element;
        let rule = Rule { selector, target, order: self.count, declarations: Rc::clone(declarations) };
        self.rules.entry(key).or_default().push(rule);
    }
}

/// Whether a list of media queries holds on `medium`, in a desktop's window with a light theme.
fn holds_on(queries: &str, medium: &str) -> bool {
    let holds = |term: &str| {
        let term = term.trim_matches(|c: char| c.is_whitespace() || "()".contains(c));
        let width = |value: &str| pixels(value.trim(), 16.0, WINDOW_WIDTH).unwrap_or(f32::NAN);
        if let Some((_, bound)) = term.split_once('<').filter(|(name, _)| name.trim() == "width") {
            return WINDOW_WIDTH <= width(bound.trim_start_matches('='));
        }
        if let Some((_, bound)) = term.split_once('>').filter(|(name, _)| name.trim() == "width") {
            return WINDOW_WIDTH >= width(bound.trim_start_matches('='));
        }
        let Some((feature, value)) = term.split_once(':') else { return ["", "all", "color", medium].contains(&term) };
        match feature.trim() {
            "min-width" | "min-device-width" | "min-height" => WINDOW_WIDTH >= width(value),
            "max-width" | "max-device-width" | "max-height" => WINDOW_WIDTH <= width(value),
            _ => ["light", "landscape", "hover", "fine", "no-preference", "0"].contains(&value.trim()),
        }
    };
    queries.split(',').any(|query| {
        let query = query.split_whitespace().collect::<Vec<_>>().join(" ");
        match query.strip_prefix("not ") {
            Some(denied) => !denied.split(" and").all(holds),
            None => query.trim_start_matches("only ").split(" and").all(holds),
        }
    })
}

/// The text up to the end of `css`.
fn rest<'i>(css: &mut Parser<'i>) -> &'i str {
    css.skip_whitespace();
    let (start, mut end) = (css.position(), css.position());
    while css.next().is_ok() {
        // A function's arguments are part of it. What follows the last token is a comment.
        end = css.position();
        if css.slice(start..end).ends_with(['(', '[', '{']) {
            css.skip_whitespace();
            end = css.position();
        }
    }
    css.slice(start..end).trim()
}

impl<'i> QualifiedRuleParser<'i> for Sheets {
    type Prelude = Vec<&'i str>;
    type QualifiedRule = ();
    type Error = ();

    fn parse_prelude(&mut self, css: &mut Parser<'i>) -> Result<Self::Prelude, ParseError<()>> {
        css.parse_comma_separated(|css| Ok(rest(css)))
    }

    fn parse_block(
        &mut self,
        selectors: Self::Prelude,
        _: &ParserState,
        css: &mut Parser<'i>,
    ) -> Result<(), ParseError<()>> {
        let mut declarations = declarations(css);
        // What is only printed is part of the document too, and what is only on the screen stays so.
        if self.is_for_print {
            declarations.retain(|own| own.property == "display" && !own.value.eq_ignore_ascii_case("none"));
        }
        let declarations = declarations.into();
        selectors.into_iter().for_each(|selector| self.add_rule(selector, &declarations));
        Ok(())
    }
}

impl<'i> AtRuleParser<'i> for Sheets {
    /// The media that its rules are for.
    type Prelude = &'i str;
    type AtRule = ();
    type Error = ();

    fn parse_prelude(&mut self, name: CowRcStr<'i>, css: &mut Parser<'i>) -> Result<&'i str, ParseError<()>> {
        let (name, condition) = (name.to_lowercase(), rest(css));
        self.is_incomplete |= name == "import";
        match name.as_str() {
            "media" => Ok(condition),
            "layer" | "supports" if !condition.starts_with("not") => Ok("all"),
            _ => Err(ParseError::custom(())),
        }
    }

    fn parse_block(&mut self, media: &'i str, _: &ParserState, css: &mut Parser<'i>) -> Result<(), ParseError<()>> {
        self.add_for(media, css);
        Ok(())
    }
}

fn declarations(css: &mut Parser) -> Vec<Declaration> {
    RuleBodyParser::new(css, &mut Block).flatten().collect()
}

/// Reads the declarations of a rule or of a `style`.
struct Block;

impl<'i> DeclarationParser<'i> for Block {
    type Declaration = Declaration;
    type Error = ();

    fn parse_value(
        &mut self,
        name: CowRcStr<'i>,
        css: &mut Parser<'i>,
        _: &ParserState,
    ) -> Result<Declaration, ParseError<()>> {
        let value = css.parse_until_before(Delimiter::Bang, |css| Ok(rest(css)))?.to_owned();
        let is_important = css.try_parse(cssparser::parse_important).is_ok();
        Ok(Declaration { property: name.to_lowercase(), value, is_important })
    }
}

impl QualifiedRuleParser<'_> for Block {
    type Prelude = ();
    type QualifiedRule = Declaration;
    type Error = ();
}

impl AtRuleParser<'_> for Block {
    type Prelude = ();
    type AtRule = Declaration;
    type Error = ();
}

impl RuleBodyItemParser<'_, Declaration, ()> for Block {
    fn parse_declarations(&self) -> bool {
        true
    }

    fn parse_qualified(&self) -> bool {
        false
    }
}
